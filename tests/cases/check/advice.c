// Wasted copies, allocations and mappings get advice with their counts, which leaves the exit status alone.
// CLANG: 22
// NEEDS: jq jq
// BUILD: $CC -O2 -g $SRC -o a
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| IGNORED=unused-transfer
//| clean ./a
//| checked 0 'duplicate-transfer repeated-allocation' ./a map_in_hot_loop
//| says "duplicate-transfer: .*$(place map_in_hot_loop).*'table.* 19 times: $((19 * 32768)) bytes"
//| finds duplicate-transfer table ./a needless_update
//| finds round-trip values ./a through_the_host
//| finds repeated-allocation scratch ./a scratch_in_a_loop
//| finds duplicate-transfer weights ./a small_on_the_stack
//| checked 0 repeated-allocation ./a large_with_one_change
//| checked 0 'duplicate-transfer repeated-allocation' ./a large_unchanged
//| says 'duplicate.* 11 times'
//| checked 0 repeated-allocation ./a explicit_block_in_a_loop
//| says "$(place allocates).* 19 times"
//| finds leaked-mapping weights ./a enter_without_exit
//| says '32768 bytes'
//|
//| export LIBOMPTARGET_CHECK_JSON=$PWD/out
//| omptarget run --check --json findings.json ./a needless_update 2>err
//| mv findings.json out
//| holds '.errors == 0 and .advice == 2' '.findings[1] | .kind == "duplicate-transfer" and .severity == "advice"' \
//|   '.findings[1] | .count == 20 and .bytes == 20 * 32768 and .variable == "table[0:N]"'
//| omptarget run --check --json out ./a
//| holds '[.findings[] | select(.kind != "unused-transfer")] == []'
//| ends 66 0 0 omptarget run --check --json findings.json ./a wrong_three_times
//| mv findings.json out
//| holds '.errors == 1' '.findings[0] | .severity == "error" and .count == 3 and .access.line == .directive.line + 1'
//| unset LIBOMPTARGET_CHECK_JSON
//| checked 7 unmapped-access ./a own_status
//| checked 66 unmapped-access ./a leaves_at_once
//| checked 66 unmapped-access ./a leaves_quickly
#include "scenarios.h"
#include <unistd.h>

SCENARIO(map_in_hot_loop) {
  double *table = numbers(N), dose = 0;
#pragma omp target data map(to : table[0:N]) if (is_fixed)
  for (int step = 0; step < 20; step++)
#pragma omp target map(to : table[0:N]) map(dose) // map_in_hot_loop
    dose += table[step];
  CHECK(dose == triangle(20));
}

SCENARIO(needless_update) {
  double *table = numbers(N);
#pragma omp target data map(to : table[0:N])
  for (int step = 0; step < 20; step++) {
    table[step] += is_fixed;
#pragma omp target update to(table[0:N]) // needless_update
  }
}

SCENARIO(through_the_host) {
  double *values = numbers(N);
#pragma omp target data map(values[0:N]) if (is_fixed)
  for (int step = 0; step < 5; step++)
#pragma omp target map(values[0:N]) // through_the_host
    values[0]++;
  CHECK(values[0] == 6);
}

SCENARIO(scratch_in_a_loop) {
  double *scratch = numbers(N);
#pragma omp target data map(alloc : scratch[0:N]) if (is_fixed)
  for (int step = 0; step < 20; step++)
#pragma omp target map(alloc : scratch[0:N]) // scratch_in_a_loop
    scratch[step] = step;
}

SCENARIO(small_on_the_stack) {
  int weights[25] = {1}, sum = 0;
#pragma omp target data map(to : weights) if (is_fixed)
  for (int step = 0; step < 100; step++)
#pragma omp target map(to : weights) map(sum) // small_on_the_stack
    sum += weights[0];
  CHECK(sum == 100);
}

static void send_large(int change) {
  enum { CELLS = 1 << 19 };
  double *values = numbers(CELLS);
  for (int step = 0; step < 12 && !is_fixed; step++) {
    values[1000] += change;
#pragma omp target data map(to : values[0:CELLS])
    keep = 0;
  }
}

SCENARIO(large_with_one_change) { send_large(1); }

SCENARIO(large_unchanged) { send_large(0); }

SCENARIO(explicit_block_in_a_loop) {
  void *blocks[20];
  for (int step = 0; step < 20 && !keep; step++) {
    blocks[step] = omp_target_alloc(N, 0); // allocates
    if (!is_fixed) omp_target_free(blocks[step], 0);
  }
  for (int step = 0; step < 20 && is_fixed; step++) omp_target_free(blocks[step], 0);
}

SCENARIO(enter_without_exit) {
  double *weights = numbers(N);
#pragma omp target enter data map(to : weights[0:N]) // enter_without_exit
#pragma omp target exit data map(release : weights[0:N]) if (is_fixed)
  free(weights);
}

SCENARIO(wrong_three_times) {
  double *values = numbers(N);
  for (int round = 0; round < 3 && !is_fixed; round++)
#pragma omp target
    for (int i = 0; i < N; i++) values[i]++;
}

SCENARIO(own_status) {
  wrong_three_times();
  if (!is_fixed) exit(7);
}

SCENARIO(leaves_at_once) {
  wrong_three_times();
  if (!is_fixed) _exit(0);
}

SCENARIO(leaves_quickly) {
  wrong_three_times();
  if (!is_fixed) quick_exit(0);
}
