// omp_target_memcpy honours both offsets between two devices and within one.
// CLANG: 13..
// GPUS: 2
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int result[8];
  int *first = omp_target_alloc(sizeof result, 0), *second = omp_target_alloc(sizeof result, 1);
#pragma omp target device(0) is_device_ptr(first)
  for (int i = 0; i < 8; i++) first[i] = i + 1;
#pragma omp target device(1) is_device_ptr(second)
  for (int i = 0; i < 8; i++) second[i] = 0;
  CHECK(omp_target_memcpy(second, first, 3 * sizeof(int), sizeof(int), 4 * sizeof(int), 1, 0) == 0);
  CHECK(omp_target_memcpy(second, second, 2 * sizeof(int), 6 * sizeof(int), sizeof(int), 1, 1) == 0);
  CHECK(omp_target_memcpy(result, second, sizeof result, 0, 0, omp_get_initial_device(), 1) == 0);
  const int expected[] = {0, 5, 6, 7, 0, 0, 5, 6};
  for (int i = 0; i < 8; i++) CHECK(result[i] == expected[i]);
}
