// omp_target_alloc returns NULL for a size it cannot provide, and the device keeps working.
// CLANG: 13..
#include "../check.h"
#include <stdint.h>

int main(void) {
  require_device_with_own_memory();
  int dev = omp_get_default_device();
  CHECK(omp_target_alloc((size_t)1 << 60, dev) == NULL);
  CHECK(omp_target_alloc(SIZE_MAX - 7, dev) == NULL);
  omp_target_free(NULL, dev);
  int *small = omp_target_alloc(sizeof *small, dev), seen = 0;
  CHECK(small != NULL);
#pragma omp target is_device_ptr(small) map(from : seen)
  seen = *small = ON_DEVICE;
  CHECK(seen == 1);
  omp_target_free(small, dev);
}
