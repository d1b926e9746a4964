// A program may reset the GPU, as cudaDeviceReset does, before its first construct or after its last. A construct after
// a reset in between is an error that names the cause.
// CLANG: 19 22
// DEVICES: cuda
// BUILD: $CXX -O1 -I$CUDA/include $SRC -o a -ldl
// RUN: silent ./a reset region update && silent ./a region reset && silent ./a region reset restart
// RUN: for after in region 'restart region' 'restart update' 'restart nowait'; do fatal ./a region reset $after && says cudaDeviceReset || exit; done
// SIMULATED: SIM_GPUS=sm_90,sm_90 warns ./a region reset restart peer && says cudaDeviceReset
#include "cuda_driver.h"

#pragma omp declare target
// Its destructor would run at exit.
struct Counter {
  volatile int value = 0;
  ~Counter() { value = -1; }
} counter;
int variable;
#pragma omp end declare target

int main(int argc, char **argv) {
  void *block = nullptr;
  CU_OK(cuInit, 0);
  for (int i = 1; i < argc; i++) {
    auto is = [&](const char *step) { return !strcmp(argv[i], step); };
    if (is("reset")) CU_OK(cuDevicePrimaryCtxReset, 0);
    if (is("restart")) enter_first_gpu();
    if (is("region")) require_device_with_own_memory(), block = omp_target_alloc(4, 0);
    if (is("update")) {
#pragma omp target update to(variable)
    }
    if (is("peer")) CHECK(omp_target_memcpy(omp_target_alloc(4, 1), block, 4, 0, 0, 1, 0) != 0);
    if (is("nowait")) {
#pragma omp target nowait
      counter.value = 1;
#pragma omp taskwait
    }
  }
}
