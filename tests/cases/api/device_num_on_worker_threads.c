// Every thread of a parallel region on a device gets that device's number.
// clang 14's GPU runtimes lack the routine.
// EXCEPT: cuda:14 amdgpu:14
// GPUS: 2
// BUILD: $CC -O2 $SRC -o a
#include "../check.h"

int main(void) {
  int devices = omp_get_num_devices(), wrong = devices < 2;
  for (int device = 0; device < devices; device++) {
    int seen[2] = {-1, -1};
#pragma omp target parallel for num_threads(2) schedule(static, 1) device(device) map(seen)
    for (int i = 0; i < 2; i++)
      seen[i] = omp_get_device_num();
    if (seen[0] != device || seen[1] != device)
      wrong = fprintf(stderr, "device %d: threads saw %d and %d\n", device, seen[0], seen[1]);
  }
  return wrong != 0 || omp_get_device_num() != omp_get_initial_device();
}
