// A team gets the greater of the clause's and the variable's shared memory, also past 48 KiB. Too much is an error.
// DEVICES: cuda amdgpu virtual
// CLANG: 16 19
// BUILD: $CC -O2 -g $SRC -o a
// RUN: quiet ./a 1024 1024 && quiet ./a 60000 60000
// RUN: LIBOMPTARGET_SHARED_MEMORY_SIZE=4096 quiet ./a 1024 4096
// RUN: fatal ./a 1000000 0 && says '\b1000000\b' '(shared|group) memory' "$(place here)"
// SIMULATED: gets_shared_memory 1024 ./a 1024 1024 && gets_shared_memory 60000 ./a 60000 60000
// SIMULATED: export LIBOMPTARGET_SHARED_MEMORY_SIZE=4096; gets_shared_memory 4096 ./a 1024 4096 && gets_shared_memory 8192 ./a 8192 8192
#include "gpu.h"

#pragma omp declare target
void *llvm_omp_target_dynamic_shared_alloc(void);

// A twin has no shared memory, so the simulated runs read the amount from the trace.
static int can_use(int bytes) {
  int holds = ON_DEVICE;
#if IS_GPU_CODE
  volatile unsigned char *shared = llvm_omp_target_dynamic_shared_alloc();
  for (int i = 0; i < bytes; i++) shared[i] = i % 251;
  for (int i = 0; i < bytes; i++) holds &= shared[i] == i % 251;
#endif
  return holds;
}
#pragma omp end declare target

int main(int argc, char **argv) {
  int asked = atoi(argv[1]), used = atoi(argv[2]), holds = 0;
#pragma omp target ompx_dyn_cgroup_mem(asked) map(from : holds) // here
  holds = can_use(used);
  CHECK(holds);
}
