// A kernel that reads what was never sent, or what the host has changed since, is reported at any size.
// CLANG: 14 22
// BUILD: $CC -O2 -g $SRC -o optimised
// BUILD: $CC -O0 -g $SRC -o plain
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| for a in ./optimised ./plain; do
//|   clean $a
//|   finds uninitialized-device-read sums $a accumulate_into_from
//|   finds uninitialized-device-read total $a reduction_into_from
//|   finds uninitialized-device-read input $a copy_of_alloc
//|   finds uninitialized-device-read values $a half_written
//|   finds uninitialized-device-read values $a half_sent
//|   finds uninitialized-device-read tally $a one_member_written
//|   finds uninitialized-device-read block $a explicit_block
//|   finds uninitialized-device-read values $a unwritten_part_copied_back
//|   finds stale-device-read source $a forgotten_update
//|   finds stale-device-read values $a one_element_changed
//|   finds stale-device-read settings $a struct_on_the_stack
//|   finds stale-device-read values $a tofrom_copies_nothing
//|   finds stale-device-read scale $a declared_before_loading
//|   finds stale-device-read table $a declared_array
//|   finds stale-device-read values $a deferred_region
//|   finds stale-device-read values $a read_from_a_file
//| done
#include "scenarios.h"
#include <fcntl.h>
#include <unistd.h>

SCENARIO(accumulate_into_from) {
  double *values = numbers(16 * N), *sums = calloc(16 * N, sizeof *sums);
#pragma omp target data map(tofrom : sums[0:16 * N]) if (is_fixed)
#pragma omp target teams distribute parallel for map(to : values[0:16 * N]) map(from : sums[0:16 * N]) // accumulate_into_from
  for (int i = 0; i < 16 * N; i++) sums[i] += values[i];
  EXPECT(sum_of(sums, 16 * N) == triangle(16 * N));
}

SCENARIO(reduction_into_from) {
  int total = 0;
#pragma omp target data map(tofrom : total) if (is_fixed)
#pragma omp target parallel for reduction(+ : total) map(from : total) // reduction_into_from
  for (int i = 1; i <= 100; i++) total += i;
  EXPECT(total == 5050);
}

SCENARIO(copy_of_alloc) {
  double *input = numbers(N), *output = numbers(N);
#pragma omp target data map(to : input[0:N]) if (is_fixed)
#pragma omp target map(alloc : input[0:N]) map(from : output[0:N]) // copy_of_alloc
  for (int i = 0; i < N; i++) output[i] = input[i];
  EXPECT(is_fixed && output[5] == 6);
}

SCENARIO(half_written) {
  double *values = numbers(N), sum = 0;
  int written = is_fixed ? N : N / 2 + 100;
#pragma omp target data map(alloc : values[0:N])
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < written; i++) values[i] = 1;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(sum) // half_written
    for (int i = 0; i < N; i++) sum += values[i];
  }
  EXPECT(sum == N);
}

SCENARIO(half_sent) {
  double *values = numbers(N), last = 0;
#pragma omp target data map(alloc : values[0:N])
  {
#pragma omp target update to(values[0:is_fixed ? N : N / 2])
#pragma omp target map(from : last) // half_sent
    last = values[N - 1];
  }
  EXPECT(last == N);
}

SCENARIO(one_member_written) {
  struct { volatile int last, count; } tally = {0, 0};
#pragma omp target data map(tofrom : tally) if (is_fixed)
#pragma omp target map(from : tally) // one_member_written
  tally.last = 7, tally.count += 2;
  EXPECT(tally.count == 2);
}

SCENARIO(explicit_block) {
  double *block = omp_target_alloc(sizeof *block, 0), one = 1, two = 0;
  if (is_fixed) omp_target_memcpy(block, &one, sizeof one, 0, 0, 0, omp_get_initial_device());
#pragma omp target is_device_ptr(block) map(from : two) // explicit_block
  two = 2 * *block;
  omp_target_free(block, 0);
  EXPECT(two == 2);
}

SCENARIO(unwritten_part_copied_back) {
  double *values = calloc(N, sizeof *values);
#pragma omp target data map(tofrom : values[0:N]) if (is_fixed)
#pragma omp target map(from : values[0:N]) // unwritten_part_copied_back
  for (int i = 0; i < N - 1; i++) values[i] = 1;
  EXPECT(sum_of(values, N) == N - 1);
}

SCENARIO(forgotten_update) {
  double *heat = calloc(N, sizeof *heat), *source = calloc(N, sizeof *source);
#pragma omp target data map(heat[0:N]) map(to : source[0:N])
  for (int step = 1; step <= 4; step++) {
    for (int i = 0; i < N; i++) source[i] = step;
#pragma omp target update to(source[0:N]) if (is_fixed || step == 1)
#pragma omp target teams distribute parallel for // forgotten_update
    for (int i = 0; i < N; i++) heat[i] += source[i];
  }
  EXPECT(sum_of(heat, N) == 10 * N);
}

SCENARIO(one_element_changed) {
  double *values = numbers(64 * N), sum = 0;
#pragma omp target data map(to : values[0:64 * N])
  {
    values[40 * N + 300] += 1;
#pragma omp target update to(values[40 * N:300 + is_fixed])
#pragma omp target teams distribute parallel for reduction(+ : sum) map(sum) // one_element_changed
    for (int i = 0; i < 64 * N; i++) sum += values[i];
  }
  EXPECT(sum == triangle(64 * N) + 1);
}

SCENARIO(struct_on_the_stack) {
  struct { int count; double step; } settings = {10, 0.5};
  double length = 0;
#pragma omp target data map(to : settings)
  {
    settings.step = 2;
#pragma omp target update to(settings) if (is_fixed)
#pragma omp target map(from : length) // struct_on_the_stack
    length = settings.count * settings.step;
  }
  EXPECT(length == 20);
}

SCENARIO(tofrom_copies_nothing) {
  double *values = numbers(4), first = 0;
#pragma omp target enter data map(to : values[0:4]) if (!is_fixed)
  values[0] = 9;
#pragma omp target map(values[0:4]) map(from : first) // tofrom_copies_nothing
  first = values[0];
#pragma omp target exit data map(delete : values[0:4])
  EXPECT(first == 9);
}

#pragma omp declare target
int scale = 1, table[N], on_device_only;
const char *greeting = "hello";
#pragma omp end declare target

SCENARIO(declared_before_loading) {
  int result = 0;
  scale = 3;
#pragma omp target update to(scale) if (is_fixed)
#pragma omp target map(from : result) // declared_before_loading
  on_device_only = greeting[0], result = 2 * scale;
  EXPECT(result == 6);
}

SCENARIO(declared_array) {
  int sum = 0;
#pragma omp target update to(table)
  for (int i = 0; i < N; i++) table[i] = 1;
#pragma omp target update to(table) if (is_fixed)
#pragma omp target parallel for reduction(+ : sum) map(sum) // declared_array
  for (int i = 0; i < N; i++) sum += table[i];
  EXPECT(sum == N);
}

SCENARIO(deferred_region) {
  double *values = numbers(N), first = 0;
#pragma omp target data map(to : values[0:N])
  {
    values[0] = 9;
#pragma omp target update to(values[0:N]) if (is_fixed)
#pragma omp target map(from : first) nowait // deferred_region
    first = values[0];
#pragma omp taskwait
  }
  EXPECT(first == 9);
}

SCENARIO(read_from_a_file) {
  double *values = numbers(N), first = 1;
#pragma omp target data map(to : values[0:N])
  {
    CHECK(read(open("/dev/zero", O_RDONLY), values, N * sizeof *values) == N * sizeof *values);
#pragma omp target update to(values[0:N]) if (is_fixed)
#pragma omp target map(from : first) // read_from_a_file
    first = values[0];
  }
  EXPECT(first == 0);
}
