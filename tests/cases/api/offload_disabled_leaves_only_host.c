// With OMP_TARGET_OFFLOAD=DISABLED the host is the only device, for directives and for routines.
// CLANG: 13..
// RUN: ./a
// RUN: OMP_TARGET_OFFLOAD=DISABLED ./a disabled
// RUN: OMP_TARGET_OFFLOAD=disabled OMP_DEFAULT_DEVICE=0 ./a disabled
#include "../check.h"

int main(int argc, char **argv) {
  if (argc == 1) {
    require_device_with_own_memory();
    return 0;
  }
  int value = 1, on_device = -1;
#pragma omp target map(to : value) map(from : on_device)
  {
    value = 2;
    on_device = ON_DEVICE;
  }
  CHECK(on_device == 0 && value == 2);
  CHECK(omp_get_num_devices() == 0);
  CHECK(omp_get_initial_device() == 0);
  CHECK(omp_target_is_present(&value, 0));
  int *copy = omp_target_alloc(sizeof *copy, 0);
  CHECK(copy != NULL);
  CHECK(omp_target_memcpy(copy, &value, sizeof value, 0, 0, 0, 0) == 0 && *copy == 2);
  omp_target_free(copy, 0);
}
