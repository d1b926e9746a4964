// A soft pause keeps mapped data, as does a hard pause of another device, and a device works again after either.
// DEVICES: host cuda amdgpu
// GPUS: 2
#include "../check.h"

int main(void) {
  int kept = 1, seen = 0;
#pragma omp target enter data map(to : kept)
  kept = 2;
  CHECK(omp_pause_resource(omp_pause_soft, 0) == 0);
  CHECK(omp_pause_resource(omp_pause_hard, 1) == 0);
#pragma omp target map(to : kept) map(from : seen)
  seen = kept;
  CHECK(seen == 1);
  CHECK(omp_pause_resource(omp_pause_hard, 0) == 0);
  require_device_with_own_memory();
  CHECK(omp_pause_resource_all(omp_pause_soft) == 0);
  require_device_with_own_memory();
}
