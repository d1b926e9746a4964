// The host's read of a copy that the device has left behind is an error.
// CLANG: 14 22
// BUILD: $CC -O2 -g $SRC -o a
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| clean ./a
//| finds stale-host-read position ./a to_instead_of_tofrom
//| says "access: .*scenarios.h:[0-9]+" 'map\(tofrom: position'
//| finds stale-host-read values ./a first_element_only
//| finds stale-host-read values ./a no_update_from
//| says 'target update from\(values' "mapped: .*$(place region_starts)"
//| finds stale-host-read values ./a update_one_short
//| finds stale-host-read values ./a added_to
//| finds stale-host-read values ./a copied_by_libc
//| says "access: .*$(place copies)"
//| finds stale-host-read values ./a compared_by_libc
//| finds stale-host-read values ./a written_to_a_file
//| says "access: .*$(place writes)"
//| finds stale-host-read values ./a released_too_early
//| checked 66 'stale-host-read repeated-allocation' ./a large_in_a_loop
//| finds stale-host-read field ./a static_array
//| finds stale-host-read values ./a on_the_stack
//| finds stale-host-read values ./a smaller_than_a_page
//| finds dropped-writes values ./a sent_again_without_the_changes
//| checked 66 unmapped-access ./a device_pointer_on_the_host
//| says "the host at .*$(place uses_device_pointer)"
//| prints '^42$'
//| checked 66 unmapped-access ./a device_pointer_in_a_system_call
//| prints '^device$'
//| checked 139 'unmapped-access unmapped-access' ./a freed_device_pointer_on_the_host
#include "scenarios.h"
#include <unistd.h>

SCENARIO(to_instead_of_tofrom) {
  double *position = numbers(N), *velocity = numbers(N);
#pragma omp target data map(position[0:N]) if (is_fixed)
#pragma omp target teams distribute parallel for map(to : velocity[0:N], position[0:N]) // to_instead_of_tofrom
  for (int i = 0; i < N; i++) position[i] += velocity[i];
  EXPECT(sum_of(velocity, N) == triangle(N) && sum_of(position, N) == 2 * triangle(N));
}

SCENARIO(first_element_only) {
  double *values = numbers(600);
#pragma omp target data map(values[0:600]) if (is_fixed)
#pragma omp target map(to : values[0:600]) // first_element_only
  values[0] = 7;
  EXPECT(values[0] == 7);
}

SCENARIO(no_update_from) {
  double *values = numbers(N);
#pragma omp target data map(values[0:N]) // region_starts
  for (int step = 1; step <= 3; step++) {
#pragma omp target // no_update_from
    for (int i = 0; i < N; i++) values[i] = step;
#pragma omp target update from(values[0:N]) if (is_fixed && step < 3)
    EXPECT(step == 3 || sum_of(values, N) == step * N);
  }
}

SCENARIO(update_one_short) {
  double *values = numbers(N);
#pragma omp target data map(to : values[0:N])
  {
#pragma omp target // update_one_short
    for (int i = 0; i < N; i++) values[i] = 1;
#pragma omp target update from(values[0:N - !is_fixed])
    EXPECT(sum_of(values, N) == N);
  }
}

// The processor reports this as a write.
SCENARIO(added_to) {
  int *values = calloc(N, sizeof *values);
#pragma omp target data map(values[0:N]) if (is_fixed)
#pragma omp target map(to : values[0:N]) // added_to
  values[100] = 5;
  __atomic_fetch_add(&values[100], 1, __ATOMIC_RELAXED);
  EXPECT(values[100] == 6);
}

SCENARIO(copied_by_libc) {
  double *values = numbers(N), *copy = numbers(N);
  void *(*volatile move)(void *, const void *, size_t) = memcpy;
#pragma omp target data map(values[0:N]) if (is_fixed)
#pragma omp target map(to : values[0:N]) // copied_by_libc
  for (int i = 0; i < N; i++) values[i] = -1;
  move(copy, values, N * sizeof *copy); // copies
  EXPECT(copy[9] == -1);
}

SCENARIO(compared_by_libc) {
  double *values = calloc(N, sizeof *values);
#pragma omp target data map(values[0:N]) if (is_fixed)
#pragma omp target map(to : values[0:N]) // compared_by_libc
  for (int i = 0; i < N; i++) values[i] = i + 1;
  EXPECT(!memcmp(values, numbers(N), N * sizeof *values));
}

SCENARIO(written_to_a_file) {
  double *values = numbers(N);
#pragma omp target data map(values[0:N]) if (is_fixed)
#pragma omp target map(to : values[0:N]) // written_to_a_file
  values[N / 2] = -1;
  CHECK(fwrite(values, sizeof *values, N, fopen("values", "w")) == N); // writes
}

SCENARIO(released_too_early) {
  double *values = numbers(N);
#pragma omp target enter data map(alloc : values[0:N])
#pragma omp target teams distribute parallel for // released_too_early
  for (int i = 0; i < N; i++) values[i] = 2;
#pragma omp target exit data map(release : values[0:N]) if (!is_fixed)
#pragma omp target exit data map(from : values[0:N])
  EXPECT(sum_of(values, N) == 2 * N);
}

SCENARIO(large_in_a_loop) {
  enum { CELLS = 1 << 18 };
  double *values = numbers(CELLS);
  for (int step = 0; step < 12 && !is_fixed; step++)
#pragma omp target map(to : values[0:CELLS])
    values[0] = -step;
  keep = values[0];
}

static double field[N];

SCENARIO(static_array) {
#pragma omp target data map(field) if (is_fixed)
#pragma omp target map(to : field) // static_array
  for (int i = 0; i < N; i++) field[i] = 1;
  EXPECT(sum_of(field, N) == N);
}

SCENARIO(on_the_stack) {
  double values[N] = {0};
#pragma omp target data map(values) if (is_fixed)
#pragma omp target map(to : values) // on_the_stack
  for (int i = 0; i < N; i++) values[i] = 1;
  EXPECT(sum_of(values, N) == N);
}

SCENARIO(smaller_than_a_page) {
  double *values = numbers(10);
#pragma omp target data map(values[0:10]) if (is_fixed)
#pragma omp target map(to : values[0:10]) // smaller_than_a_page
  values[3] = 0;
  EXPECT(values[3] == 0);
}

SCENARIO(sent_again_without_the_changes) {
  double *values = numbers(N), first = 0;
#pragma omp target data map(to : values[0:N]) if (is_fixed)
  {
#pragma omp target map(to : values[0:N]) // sent_again_without_the_changes
    values[0] = 5;
#pragma omp target map(to : values[0:N]) map(from : first)
    first = values[0];
  }
  EXPECT(first == 5);
}

SCENARIO(device_pointer_on_the_host) {
  if (is_fixed) return;
  volatile int *block = omp_target_alloc(64, 0);
  *block = 41; // uses_device_pointer
#pragma omp target is_device_ptr(block)
  ++*block;
  printf("%d\n", *block);
}

SCENARIO(device_pointer_in_a_system_call) {
  char letters[] = "device\n", *text = letters;
  if (is_fixed) return;
#pragma omp target data map(to : text[0:7]) use_device_ptr(text)
  CHECK(write(1, text, 7) == 7);
}

SCENARIO(freed_device_pointer_on_the_host) {
  if (is_fixed) return;
  volatile int *block = omp_target_alloc(64, 0);
  *block = 1;
  omp_target_free((void *)block, 0);
  keep = *block;
}
