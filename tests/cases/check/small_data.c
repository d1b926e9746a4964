// Mistakes are found in data of any size and place: scalars, stack arrays, small heap blocks and globals.
// CLANG: 14 22
// BUILD: $CC -O2 -g $SRC -o optimised
// BUILD: $CC -O0 -g $SRC -o plain
// SECONDS: 90
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| for a in ./optimised ./plain; do
//|   clean $a
//|   finds stale-host-read residual $a residual_not_updated
//|   finds stale-host-read count $a small_result_released
//|   checked 66 stale-host-read $a half_copied_back
//|   says "unmapped: .*$(place half_copied_back)"
//|   finds stale-host-read steps $a global_scalar
//|   finds stale-host-read totals $a member_on_the_stack
//|   finds stale-host-read row $a one_of_many_small_blocks
//|   finds stale-host-read text $a small_buffer_written_to_a_file
//|   finds stale-host-read values $a read_long_afterwards
//|   finds dropped-writes values $a on_the_stack_and_read_too_late
//|   finds uninitialized-device-read pair $a small_unwritten_part
//|   finds stale-device-read sum $a reset_with_the_same_value
//|   finds out-of-section row $a copy_back_overruns_small_block
//|   finds out-of-section name $a upload_overruns_by_one_byte
//|   finds out-of-section bytes $a kernel_overruns_by_one_byte
//|   checked 66 'stale-host-read stale-host-read' $a second_mistake_same_array
//|   says 'target update from\(u' "unmapped: .*$(place second_mistake_same_array)"
//|   finds out-of-section cells $a overrun_in_a_late_launch
//| done
#include "scenarios.h"
#include <unistd.h>

SCENARIO(residual_not_updated) {
  double residual = 0, error = 1;
  int steps = 0;
#pragma omp target data map(error, residual)
  do {
#pragma omp target map(error, residual) // residual_not_updated
    residual = error /= 2;
#pragma omp target update from(residual) if (is_fixed)
    steps++;
  } while (residual > 0.001);
  EXPECT(steps == 10);
}

SCENARIO(small_result_released) {
  double *count = numbers(256);
#pragma omp target enter data map(to : count[0:256])
#pragma omp target teams distribute parallel for // small_result_released
  for (int i = 0; i < 256; i++) count[i] *= 2;
#pragma omp target exit data map(release : count[0:256]) if (!is_fixed)
#pragma omp target exit data map(from : count[0:256])
  EXPECT(sum_of(count, 256) == 2 * triangle(256));
}

SCENARIO(half_copied_back) {
  double *level = numbers(256);
#pragma omp target enter data map(to : level[0:256])
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 256; i++) level[i] *= 2;
#pragma omp target exit data map(from : level[0:is_fixed ? 256 : 128]) // half_copied_back
  EXPECT(sum_of(level, 256) == 2 * triangle(256));
}

#pragma omp declare target
long steps;
#pragma omp end declare target

SCENARIO(global_scalar) {
#pragma omp target // global_scalar
  steps = 70;
#pragma omp target update from(steps) if (is_fixed)
  EXPECT(steps == 70);
}

SCENARIO(member_on_the_stack) {
  struct { int cells; float mass; } totals = {3, 0};
#pragma omp target data map(totals) if (is_fixed)
#pragma omp target map(to : totals) // member_on_the_stack
  totals.mass = 2 * totals.cells;
  CHECK(totals.cells == 3);
  EXPECT(totals.mass == 6);
}

// It shares its page with the others.
SCENARIO(one_of_many_small_blocks) {
  double *volatile latest;
  for (int i = 0; i < 100; i++) latest = numbers(5);
  double *row = latest;
#pragma omp target data map(row[0:5]) if (is_fixed)
#pragma omp target map(to : row[0:5]) // one_of_many_small_blocks
  row[4] = 0;
  EXPECT(row[4] == 0);
}

SCENARIO(small_buffer_written_to_a_file) {
  char text[] = "old\n";
#pragma omp target data map(text) if (is_fixed)
#pragma omp target map(to : text) // small_buffer_written_to_a_file
  text[1] = 'd';
  CHECK(write(1, text, 4) == 4);
}

static void work_for_long(void) {
  for (int i = 0; i < 100000; i++) keep = i;
}

SCENARIO(read_long_afterwards) {
  double *values = numbers(7);
#pragma omp target data map(values[0:7]) if (is_fixed)
#pragma omp target map(to : values[0:7]) // read_long_afterwards
  values[6] = 0;
  work_for_long();
  EXPECT(values[6] == 0);
}

SCENARIO(on_the_stack_and_read_too_late) {
  double values[3] = {1, 2, 3};
#pragma omp target data map(values) if (is_fixed)
#pragma omp target map(to : values) // on_the_stack_and_read_too_late
  values[2] = 0;
  work_for_long();
  EXPECT(values[2] == 0);
}

SCENARIO(small_unwritten_part) {
  double pair[2] = {0, 2};
#pragma omp target data map(pair) if (is_fixed)
#pragma omp target map(from : pair) // small_unwritten_part
  pair[0] = 1;
  EXPECT(pair[1] * 3 == 6);
}

SCENARIO(reset_with_the_same_value) {
  double sum = 0;
#pragma omp target data map(sum)
  for (int round = 0; round < 2; round++) {
    *(volatile double *)&sum = 0;
#pragma omp target update to(sum) if (is_fixed)
#pragma omp target map(sum) // reset_with_the_same_value
    sum += 5;
  }
  EXPECT(sum == 5);
}

SCENARIO(copy_back_overruns_small_block) {
  double *volatile latest;
  for (int i = 0; i < 100; i++) latest = numbers(20);
  double *row = latest, *neighbour = numbers(20);
#pragma omp target map(from : row[0:is_fixed ? 20 : 40]) // copy_back_overruns_small_block
  for (int i = 0; i < 20; i++) row[i] = 0;
  CHECK(sum_of(row, 20) == 0 && sum_of(neighbour, 20) == triangle(20));
}

SCENARIO(upload_overruns_by_one_byte) {
  char *name = strdup("mesh"), first = 0;
#pragma omp target map(to : name[0:6 - is_fixed]) map(from : first) // upload_overruns_by_one_byte
  first = name[0];
  CHECK(first == 'm');
}

SCENARIO(kernel_overruns_by_one_byte) {
  char *bytes = calloc(16, 1);
  int last = 13 - is_fixed;
#pragma omp target map(bytes[0:13]) // kernel_overruns_by_one_byte
  bytes[last] = 1;
}

SCENARIO(overrun_in_a_late_launch) {
  int *cells = calloc(8, sizeof *cells);
  for (int step = 0; step <= 100 && !is_fixed; step++)
#pragma omp target map(cells[0:4]) // overrun_in_a_late_launch
    cells[step / 25] = step;
}

SCENARIO(second_mistake_same_array) {
  double *u = numbers(N);
#pragma omp target enter data map(to : u[0:N])
  for (int step = 0; step < 2; step++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) u[i] *= 2;
#pragma omp target update from(u[0:N]) if (is_fixed && step == 0)
    if (step == 0) EXPECT(sum_of(u, N) == 2 * triangle(N));
  }
#pragma omp target exit data map(release : u[0:N]) if (!is_fixed) // second_mistake_same_array
#pragma omp target exit data map(from : u[0:N])
  EXPECT(sum_of(u, N) == 4 * triangle(N));
}

// The rest are right in both forms.

__attribute__((noinline)) static double with_scratch(void) {
  double scratch[8] = {0}, result = 0;
  for (int i = 0; i < 8; i++) result += ((volatile double *)scratch)[i];
#pragma omp target map(to : scratch) map(result)
  for (int i = 0; i < 8; i++) result += scratch[i] = i;
  return result;
}

SCENARIO(stack_is_used_again) {
  CHECK(with_scratch() + with_scratch() == 56);
}

SCENARIO(host_writes_the_old_value_before_it_reads) {
  volatile long counter = 0;
#pragma omp target map(to : counter)
  counter = 99;
  counter = 0;
  CHECK(counter == 0);
}
