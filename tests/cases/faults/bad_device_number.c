// When offloading is not mandatory, device memory routines report a device number that does not exist by their result, and the program goes on.
// RUN: OMP_TARGET_OFFLOAD=DEFAULT ./a
#include "../check.h"
#include <limits.h>

int main(void) {
  int host = omp_get_initial_device(), value = 5;
  int *good = omp_target_alloc(sizeof *good, 0);
  CHECK(good && omp_target_memcpy(good, &value, sizeof value, 0, 0, 0, host) == 0);

  const int numbers[] = {omp_get_num_devices() + 1, 1000, INT_MAX, -77, INT_MIN};
  for (int i = 0; i < 5; i++) {
    int bad = numbers[i], other = 9;
    CHECK(omp_target_alloc(16, bad) == NULL);
    CHECK(!omp_target_is_present(&other, bad));
    CHECK(omp_target_memcpy(good, &other, sizeof other, 0, 0, bad, host) != 0);
    CHECK(omp_target_memcpy(&other, good, sizeof other, 0, 0, host, bad) != 0 && other == 9);
    CHECK(omp_target_associate_ptr(&other, good, sizeof other, 0, bad) != 0);
    CHECK(omp_target_disassociate_ptr(&other, bad) != 0);
    omp_target_free(NULL, bad);
  }

#pragma omp target device(0) is_device_ptr(good) map(from : value)
  value = omp_is_initial_device() ? -1 : *good + 1;
  CHECK(value == 6);
  omp_target_free(good, 0);
}
