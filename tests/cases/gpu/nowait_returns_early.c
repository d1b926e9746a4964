// While a nowait kernel runs, the thread that met it goes on, and other helper tasks can start.
// The kernel ends only when one of them says so; a runtime that waits for it hangs.
// DEVICES: cuda amdgpu virtual
// CLANG: 16 19
// RUN: quiet ./a && quiet ./a helper
// RUN: LIBOMP_NUM_HIDDEN_HELPER_THREADS=2 quiet ./a helper
// RUN: LIBOMP_NUM_HIDDEN_HELPER_THREADS=1 quiet ./a helper
// SECONDS: 15
#include "gpu.h"

enum { STARTED, RELEASED };

int main(int argc, char **argv) {
  volatile int *flags = pinned(2 * sizeof *flags);
  int result = 0;
#pragma omp target nowait is_device_ptr(flags) map(from : result)
  {
    flags[STARTED] = 1;
    while (!flags[RELEASED]) {}
    result = ON_DEVICE;
  }
  while (!flags[STARTED]) usleep(100);
  if (argc == 1) {
    flags[RELEASED] = 1;
  } else {
    // This host region needs a helper thread, which may be the one that launched the kernel.
#pragma omp target nowait device(omp_get_initial_device()) is_device_ptr(flags)
    flags[RELEASED] = 1;
  }
#pragma omp taskwait
  CHECK(result == 1);
}
