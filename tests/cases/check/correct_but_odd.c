// Correct programs that look like mistakes from some angle get no error, and their results stay right.
// CLANG: 14 22
// BUILD: $CC -O3 -g $SRC -o optimised
// BUILD: $CC -O0 -g $SRC -o plain
// RUN: . $TESTS/cases/check/findings.sh; clean ./optimised; clean ./plain
#include "scenarios.h"

SCENARIO(scratch_is_overwritten) {
  double *scratch = numbers(N), last = 0;
#pragma omp target map(to : scratch[0:N]) map(from : last)
  for (int i = 1; i < N; i++) last = scratch[i] += scratch[i - 1];
  // The same values as before, which no comparison could tell from no write.
  for (int i = 0; i < N; i++) ((volatile double *)scratch)[i] = i + 1;
  CHECK(sum_of(scratch, N) == last);
}

SCENARIO(freed_or_moved_while_newer_on_the_device) {
  double *freed = numbers(N), *moved = numbers(N), *small = numbers(4), *copy, first = 0;
#pragma omp target enter data map(to : small[0:4])
#pragma omp target data use_device_ptr(small)
  copy = small;
#pragma omp target map(to : freed[0:N], moved[0:N])
  freed[1] = moved[1] = 0;
  free(freed), free(small);
  moved = realloc(moved, 64 * N * sizeof *moved);
  CHECK(sum_of(numbers(N), N) == triangle(N) && moved[N - 1] == N);
#pragma omp target is_device_ptr(copy) map(from : first)
  first = copy[0];
#pragma omp target exit data map(delete : small[0:4])
  CHECK(first == 1);
}

SCENARIO(both_sides_use_it_as_scratch) {
  double *scratch = calloc(N, sizeof *scratch), sum = 1;
#pragma omp target data map(to : scratch[0:N])
  {
    for (int i = 0; i < N; i++) scratch[i] = 5;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) scratch[i] = 0;
#pragma omp target map(from : sum)
    sum = sum_of(scratch, N);
    CHECK(sum_of(scratch, N) == 5 * N);
  }
  CHECK(sum == 0);
}

SCENARIO(each_side_has_its_own_members) {
  struct Particle { float mass, speed, colour; } *particles = calloc(N, sizeof *particles);
  float mass = 0;
  for (int i = 0; i < N; i++) particles[i].mass = 1;
#pragma omp target data map(to : particles[0:N])
  for (int step = 0; step < 3; step++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) particles[i].speed += particles[i].mass;
#pragma omp simd reduction(+ : mass)
    for (int i = 0; i < N; i++) mass += particles[i].mass;
    for (int i = 0; i < N && step > 0; i++) particles[i].colour = step;
  }
  CHECK(mass == 3 * N);
}

SCENARIO(bit_fields_and_padding) {
  struct Flags { unsigned is_set : 1, level : 7; } flags[8];
  struct Padded { char tag; double value; long unused; } first[4], second[4];
#pragma omp target map(from : flags, second) map(alloc : first)
  for (int i = 0; i < 4; i++) {
    flags[i].is_set = 1, flags[i].level = i;
    first[i].tag = 'a', first[i].value = i;
  }
#pragma omp target data map(alloc : first)
  {
#pragma omp target
    for (int i = 0; i < 4; i++) first[i].tag = 'a', first[i].value = i;
#pragma omp target map(from : second)
    for (int i = 0; i < 4; i++) second[i] = first[i];
  }
  CHECK(flags[3].level == 3 && second[3].value == 3);
}

SCENARIO(every_byte_value) {
  unsigned char *bytes = malloc(2 * N);
  long sum = 0;
#pragma omp target data map(alloc : bytes[0:2 * N])
  for (int value = 0; value < 256; value++) {
#pragma omp target map(sum)
    bytes[8 * value] = value, sum += ((volatile unsigned char *)bytes)[8 * value];
  }
  CHECK(sum == triangle(255));
}

SCENARIO(only_the_start_is_written) {
  double *found = numbers(N);
  int count = 0;
#pragma omp target map(from : found[0:N]) map(count)
  for (int i = 0; i < N; i++)
    if (i % 7 == 0) found[count++] = 1;
  CHECK(sum_of(found, count) == count);
}

SCENARIO(strings_are_scanned_in_vectors) {
  char text[] = "thirty-seven characters, and no more", copy[sizeof text];
  size_t length = 0;
#pragma omp target map(to : text) map(from : length, copy)
  length = strlen(strcpy(copy, text)) + (strchr(text, '!') != NULL) + strcmp(text, copy);
  CHECK(length == sizeof text - 1);
}

SCENARIO(alignment_is_relied_on) {
  float *values = aligned_alloc(64, 4096);
  for (int i = 0; i < 1001; i++) values[i] = 1;
#pragma omp target simd aligned(values : 64) map(values[0:1001])
  for (int i = 0; i < 1001; i++) values[i] += values[i];
  CHECK(values[1000] == 2);
}

SCENARIO(host_is_one_chunk_ahead) {
  double *chunk = numbers(N), sum = 0;
#pragma omp target data map(alloc : chunk[0:N]) map(sum)
  for (int round = 0; round < 3; round++) {
#pragma omp target update to(chunk[0:N])
    for (int i = 0; i < N && round < 2; i++) chunk[i]++;
#pragma omp target nowait map(sum)
    sum += chunk[0];
#pragma omp taskwait
  }
  CHECK(sum == 6);
}

static void feed_devices(int count) {
  double *values = numbers(N), seen;
  for (int device = 0; device < count; device++) {
#pragma omp target enter data device(device) map(alloc : values[0:N])
  }
  for (int device = count - 1; device >= 0; device--) {
    values[0] = device;
#pragma omp target update device(device) to(values[0:N])
  }
  for (int device = 0; device < count; device++) {
#pragma omp target device(device) map(from : seen)
    seen = values[0];
#pragma omp target exit data device(device) map(delete : values[0:N])
    CHECK(seen == device);
  }
}

SCENARIO(one_buffer_feeds_several_devices) {
  for (int count = 2; count <= 4; count++) feed_devices(count);
}

SCENARIO(deep_copy_by_hand) {
  struct { double *cells; } grid;
  double *cells = numbers(N), first = 0;
#pragma omp target data map(to : cells[0:N]) map(alloc : grid)
  {
#pragma omp target data use_device_ptr(cells)
    grid.cells = cells;
#pragma omp target update to(grid)
    grid.cells = cells;
#pragma omp target map(from : first)
    first = grid.cells[0];
  }
  CHECK(first == 1);
}

// Optimised code may load a variable that the source only assigns, or reads only once it has.
SCENARIO(results_are_only_written) {
  double *values = numbers(N), best, last;
  int flag, place, count = keep = N;
#pragma omp target map(to : values[0:N]) map(from : best, last, flag, place)
  {
#pragma omp atomic write seq_cst
    flag = 1;
    int is_first = 1;
    for (int i = 0; i < count; i++) {
      if (values[i] < 100) last = values[i];
      if (values[i] > 7 && (is_first || values[i] > best)) best = values[i], place = i, is_first = 0;
    }
  }
  CHECK(flag == 1 && last == 99 && best == N && place == N - 1);
}

SCENARIO(device_code_allocates) {
  int *block, copy[2] = {0, 5}, host = omp_get_initial_device();
#pragma omp target map(from : block)
  *(block = malloc(sizeof copy)) = 4;
  CHECK(!omp_target_memcpy(block, copy, sizeof(int), sizeof(int), sizeof(int), 0, host));
#pragma omp target is_device_ptr(block)
  block[0] += block[1];
  CHECK(!omp_target_memcpy(copy, block, sizeof copy, 0, 0, host, 0) && copy[0] == 9);
#pragma omp target is_device_ptr(block)
  free(block);
}
