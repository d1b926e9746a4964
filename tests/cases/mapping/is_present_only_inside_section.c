// omp_target_is_present is true inside a mapped section and false before it and just past it.
// CLANG: 13..
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int dev = omp_get_default_device();
  long series[64] = {0};
#pragma omp target data map(to : series[40:8])
  {
    CHECK(omp_target_is_present(&series[40], dev));
    CHECK(omp_target_is_present(&series[47], dev));
    CHECK(!omp_target_is_present(&series[0], dev));
    CHECK(!omp_target_is_present(&series[39], dev));
    CHECK(!omp_target_is_present(&series[48], dev));
  }
  CHECK(!omp_target_is_present(&series[40], dev));
}
