// Inside a region, omp_get_device_num is the number of the device that runs it.
// clang 14's GPU runtimes lack the routine.
// EXCEPT: cuda:14 amdgpu:14
// CLANG: 13..
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  for (int dev = 0; dev < omp_get_num_devices(); dev++) {
    int inside = -1;
#pragma omp target device(dev) map(from : inside)
    inside = ON_DEVICE ? omp_get_device_num() : -1;
    CHECK(inside == dev);
  }
  CHECK(omp_get_device_num() == omp_get_initial_device());
}
