// When one task releases two, both start, although libomp wakes no helper thread for them. Each kernel waits for the
// other, so a runtime that runs them in turn hangs.
// DEVICES: cuda amdgpu
// CLANG: 19 22
// SECONDS: 20
#include "gpu.h"

enum { RELEASED, FIRST_SIBLING };

int main(void) {
  volatile int *flags = pinned(3 * sizeof *flags);
  int order = 0, results[2] = {0};
#pragma omp target nowait
  {}
#pragma omp taskwait
  // The helper threads go to sleep.
  usleep(300000);
#pragma omp target nowait depend(out : order) is_device_ptr(flags)
  while (!flags[RELEASED]) {}
  for (int own = 0; own < 2; own++) {
#pragma omp target nowait depend(in : order) is_device_ptr(flags) map(from : results[own : 1])
    {
      flags[FIRST_SIBLING + own] = 1;
      while (!flags[FIRST_SIBLING + 1 - own]) {}
      results[own] = ON_DEVICE;
    }
  }
  usleep(100000);
  flags[RELEASED] = 1;
#pragma omp taskwait
  CHECK(results[0] == 1 && results[1] == 1);
}
