// A generic kernel gets one more warp for its main thread, within its constant limit. A bare one gets its clauses.
// DEVICES: cuda amdgpu virtual
// CLANG: 19
// BUILD: $CC -O2 $SRC -o a
// RUN: quiet ./a
// SIMULATED: launches "$(by_gpu '4x96 4x64 5x70' '4x128 4x64 5x70')" ./a
#include "gpu.h"

// The optimiser cannot see through the assembly, so it leaves the kernel generic.
static void record(int *ran) {
  __asm__ volatile("" ::: "memory");
  if (omp_get_team_num() == 0) *ran = ON_DEVICE;
}

int main(void) {
  int limit = 64, ran[2] = {0};
#pragma omp target teams num_teams(4) thread_limit(limit)
  record(&ran[0]);
#pragma omp target teams num_teams(4) thread_limit(64)
  record(&ran[1]);
  CHECK(ran[0] && ran[1]);

  int *flag = pinned(sizeof *flag);
#pragma omp target teams ompx_bare num_teams(5) thread_limit(70) is_device_ptr(flag)
  *flag = 1;
  CHECK(*flag);
}
