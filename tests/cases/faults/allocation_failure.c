// omp_target_alloc returns NULL for sizes that cannot be had, and the program goes on using the device.
#include "../check.h"
#include <stdint.h>

int main(void) {
  int device = omp_get_default_device();
  const size_t sizes[] = {(size_t)1 << 60, INT64_MAX, (size_t)1 << 63, SIZE_MAX - 7, SIZE_MAX};
  for (int i = 0; i < 5; i++) {
    CHECK(omp_target_alloc(sizes[i], device) == NULL);
    int *p = omp_target_alloc(sizeof *p, device), seen = -1;
    CHECK(p);
#pragma omp target is_device_ptr(p)
    *p = omp_is_initial_device() ? -1 : 50 + i;
    CHECK(omp_target_memcpy(&seen, p, sizeof seen, 0, 0, omp_get_initial_device(), device) == 0);
    CHECK(seen == 50 + i);
    omp_target_free(p, device);
  }
}
