// Each device has its own copy of a declare target variable, which starts at the initial value.
// CLANG: 13..
// GPUS: 2
// MISTAKE: stale-device-read
#include "../check.h"

#pragma omp declare target
int counter = 7;
#pragma omp end declare target

int main(void) {
  int devices = omp_get_num_devices();
  CHECK(devices >= 2);
  counter = -1;
  for (int device = 0; device < devices; device++) {
    CHECK(omp_target_is_present(&counter, device));
#pragma omp target device(device)
    counter += 10 * (device + 1);
  }
  CHECK(counter == -1);
  for (int device = 0; device < devices; device++) {
#pragma omp target exit data device(device) map(delete : counter)
#pragma omp target update device(device) from(counter)
    CHECK(counter == 7 + 10 * (device + 1));
  }
}
