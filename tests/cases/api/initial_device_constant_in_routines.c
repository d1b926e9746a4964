// The device memory routines accept omp_initial_device (-1) as a name for the host (OpenMP 5.2).
// CLANG: 13..
#include "../check.h"

enum { INITIAL_DEVICE = -1 };

int main(void) {
  require_device_with_own_memory();
  int dev = omp_get_default_device();
  int *host = omp_target_alloc(2 * sizeof(int), INITIAL_DEVICE);
  int *device = omp_target_alloc(sizeof(int), dev);
  CHECK(host != NULL && device != NULL);
  host[0] = 8;
  CHECK(omp_target_is_present(host, INITIAL_DEVICE));
  CHECK(omp_target_memcpy(device, host, sizeof(int), 0, 0, dev, INITIAL_DEVICE) == 0);
#pragma omp target is_device_ptr(device)
  *device += ON_DEVICE;
  CHECK(omp_target_memcpy(host, device, sizeof(int), sizeof(int), 0, INITIAL_DEVICE, dev) == 0);
  CHECK(host[0] == 8 && host[1] == 9);
  omp_target_free(device, dev);
  omp_target_free(host, INITIAL_DEVICE);
}
