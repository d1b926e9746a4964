// OMP_DEFAULT_DEVICE and omp_set_default_device choose the device of directives without a device clause.
// CLANG: 13..
// GPUS: 2
// RUN: OMP_DEFAULT_DEVICE=1 ./a
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  CHECK(omp_get_num_devices() >= 2 && omp_get_default_device() == 1);
  int value[1] = {10};
#pragma omp target enter data map(to : value)
  CHECK(omp_target_is_present(value, 1) && !omp_target_is_present(value, 0));
#pragma omp target map(alloc : value)
  value[0] += ON_DEVICE;
  omp_set_default_device(0);
#pragma omp target enter data map(to : value)
#pragma omp target map(alloc : value)
  value[0] += 5 * ON_DEVICE;
#pragma omp target exit data map(from : value) device(1)
  CHECK(value[0] == 11);
#pragma omp target exit data map(from : value)
  CHECK(value[0] == 15);
}
