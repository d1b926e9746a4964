// A kernel that uses host memory, overruns a section or outlives a mapping is reported once, and goes on.
// CLANG: 14 19 22
// BUILD: $CC -O2 -g $SRC -o a
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| clean ./a
//| finds unmapped-access speed ./a missing_map
//| says "access: .*$(place reads_speed): energy" 'map\(tofrom: speed\[0:'
//| prints 'right'
//| finds unmapped-access small ./a small_and_in_a_loop
//| finds unmapped-access grid ./a pointer_in_a_struct
//| says 'byte 8 of'
//| finds unmapped-access rows ./a rows_of_a_matrix
//| finds unmapped-access head ./a linked_list
//| finds out-of-section point ./a member_left_out
//| finds out-of-section field ./a short_section
//| finds out-of-section values ./a one_too_far_on_the_stack
//| finds out-of-section values ./a before_the_section
//| says 'before the start'
//| finds out-of-section values ./a writes_before_the_section
//| finds out-of-section block ./a explicit_block_too_small
//| finds out-of-section values ./a length_in_bytes
//| finds use-after-unmap table ./a after_exit_data
//| says "unmapped: .*$(place released)" on_device
//| finds use-after-unmap block ./a after_free
//| says "mapped: +.*$(place allocated)" "unmapped: .*$(place freed)"
//| checked 66 'out-of-section warning' ./a copy_too_long
//| says "a copy of 65 bytes at .*$(place copy_too_long)"
//| checked 134 'unmapped-access error' ./a null_pointer
//| says "'nothing', which is null"
#include "scenarios.h"

SCENARIO(missing_map) {
  double *mass = numbers(N), *speed = numbers(N), *energy = numbers(N);
#pragma omp target data map(to : speed[0:N]) if (is_fixed)
#pragma omp target teams distribute parallel for map(to : mass[0:N]) map(from : energy[0:N]) // missing_map
  for (int i = 0; i < N; i++)
    energy[i] = mass[i] + speed[i]; // reads_speed
  puts(sum_of(energy, N) == 2 * triangle(N) ? "right" : "wrong");
}

SCENARIO(small_and_in_a_loop) {
  double *before = numbers(3), *small = numbers(3);
#pragma omp target data map(small[0:3]) if (is_fixed)
  for (int round = 0; round < 5; round++)
#pragma omp target map(to : before[0:3]) // small_and_in_a_loop
    small[2] += before[0];
  // The writes reach the host, as they would from a CPU device.
  CHECK(small[2] == 8);
}

SCENARIO(pointer_in_a_struct) {
  struct { long size; double *cells; } grid = {N, numbers(N)};
  double sum = 0;
#pragma omp target data map(to : grid, grid.cells[0:N]) if (is_fixed)
#pragma omp target map(to : grid) map(sum) // pointer_in_a_struct
  for (int i = 0; i < grid.size; i++) sum += grid.cells[i];
  CHECK(sum == triangle(N));
}

SCENARIO(rows_of_a_matrix) {
  double *rows[8], sum = 0;
  for (int row = 0; row < 8 && !is_fixed; row++) rows[row] = numbers(N);
  if (is_fixed) return;
#pragma omp target map(to : rows) map(sum) // rows_of_a_matrix
  for (int row = 0; row < 8; row++) sum += rows[row][row];
  CHECK(sum == triangle(8));
}

SCENARIO(linked_list) {
  struct Node { struct Node *next; char room[200]; } *head = NULL;
  int length = 0;
  for (int i = 0; i < (is_fixed ? 1 : 100); i++) head = memcpy(malloc(sizeof *head), &(struct Node){head}, sizeof *head);
#pragma omp target map(to : head[0:1]) map(length) // linked_list
  for (struct Node *node = head; node; node = node->next) length++;
  CHECK(length == (is_fixed ? 1 : 100));
}

SCENARIO(member_left_out) {
  struct { double x, y, z; } point = {1, 2, 3};
  double sum = 0;
  if (is_fixed) return;
#pragma omp target map(to : point.x, point.y) map(from : sum) // member_left_out
  sum = point.x + point.y + point.z;
}

SCENARIO(short_section) {
  enum { CELLS = 1000 };
  double *field = numbers(CELLS + 2), *curvature = numbers(CELLS);
  int length = is_fixed ? CELLS + 2 : CELLS;
#pragma omp target teams distribute parallel for map(to : field[0:length]) map(from : curvature[0:CELLS]) // short_section
  for (int i = 0; i < CELLS; i++) curvature[i] = field[i] - 2 * field[i + 1] + field[i + 2];
  EXPECT(sum_of(curvature, CELLS) == 0);
}

SCENARIO(one_too_far_on_the_stack) {
  int values[8] = {1, 2, 3, 4, 5, 6, 7}, sum = 0, last = is_fixed ? 6 : 7;
#pragma omp target map(to : values[0:7]) map(sum) // one_too_far_on_the_stack
  for (int i = 0; i <= last; i++) sum += values[i];
  EXPECT(sum == 28);
}

SCENARIO(before_the_section) {
  double *values = numbers(1000), *steps = numbers(1000);
  int first = !is_fixed;
#pragma omp target teams distribute parallel for map(to : values[first:1000 - first]) map(steps[0:1000]) // before_the_section
  for (int i = 1; i < 1000; i++) steps[i] = values[i] - values[i - 1];
  EXPECT(sum_of(steps, 1000) == 1000);
}

SCENARIO(writes_before_the_section) {
  double *values = numbers(300);
  int first = !is_fixed;
#pragma omp target map(values[first:300 - first]) // writes_before_the_section
  for (int i = 299; i >= 0; i--) values[i] *= 2;
  EXPECT(sum_of(values, 300) == 2 * triangle(300));
}

SCENARIO(explicit_block_too_small) {
  int *block = omp_target_alloc((100 + is_fixed) * sizeof *block, 0);
#pragma omp target is_device_ptr(block) // explicit_block_too_small
  for (int i = 0; i <= 100; i++) block[i] = i;
  omp_target_free(block, 0);
}

SCENARIO(length_in_bytes) {
  double *values = numbers(1000), first = 0;
  int length = is_fixed ? 1000 : 1008;
#pragma omp target map(to : values[0:length]) map(from : first) // length_in_bytes
  first = values[0];
  CHECK(first == 1);
}

SCENARIO(after_exit_data) {
  double *table = numbers(256), *on_device, sum = 0;
#pragma omp target enter data map(to : table[0:256])
#pragma omp target data use_device_ptr(table)
  on_device = table;
#pragma omp target exit data map(delete : table[0:256]) if (!is_fixed) // released
#pragma omp target is_device_ptr(on_device) map(sum) // after_exit_data
  for (int i = 0; i < 256; i++) sum += on_device[i];
#pragma omp target exit data map(delete : table[0:256])
  EXPECT(sum == triangle(256));
}

SCENARIO(after_free) {
  int *block = omp_target_alloc(64, 0); // allocated
  if (!is_fixed) omp_target_free(block, 0); // freed
  // A pool would give the same address again.
  int *other = omp_target_alloc(64, 0);
#pragma omp target is_device_ptr(block) // after_free
  block[3] = 1;
  omp_target_free(other, 0);
}

SCENARIO(copy_too_long) {
  char *block = omp_target_alloc(64, 0), bytes[65] = {0};
  int status = omp_target_memcpy(block, bytes, 65 - is_fixed, 0, 0, 0, omp_get_initial_device()); // copy_too_long
  CHECK((status == 0) == is_fixed);
}

SCENARIO(null_pointer) {
  int *nothing = NULL, index = keep = 3;
  if (is_fixed) return;
#pragma omp target
  nothing[index] = 1;
}
