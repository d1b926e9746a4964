// The CUDA plugin serves LLVM's real device runtime: the simulator runs these kernels from their bitcode.
// That notices a spoiled counter and a wrong grid by their results, where a twin would ignore both.
// CLANG: 22
// DEVICES: cuda
// SECONDS: 90
// BUILD: $CC -O2 $(by_gpu -fopenmp-target-jit) $SRC -o a
// SIMULATED: LIBOMPTARGET_JIT_SAVE_IMAGE_FILENAME=image LIBOMPTARGET_VIRTUAL_GPU=1 quiet ./a
// SIMULATED: from_bitcode image record ./a && called 4 cuLaunchKernel
// SIMULATED: SIM_SABOTAGE=launch-environment from_bitcode image ends 3 0 0 ./a && says 'sum == factor'
// SIMULATED: SIM_SABOTAGE=geometry from_bitcode image ends 3 0 0 ./a && says 'teams == 7 && threads == 64'
#include "gpu.h"

#pragma omp declare target
int factor = 3;
#pragma omp end declare target

#if IS_GPU_CODE
unsigned long long __llvm_omp_host_call(void *function, void *argument, size_t size);
#else
#define __llvm_omp_host_call(function, argument, size) ((void)function, (void)argument, 0)
#endif

static int calls;
static unsigned long long triple(void *number) { return calls++, 3 * *(int *)number; }

int main(void) {
  int teams = 0, threads = 0;
#pragma omp target teams num_teams(7) thread_limit(64) map(from : teams, threads)
#pragma omp parallel
  if (omp_get_team_num() == 0 && omp_get_thread_num() == 0) teams = omp_get_num_teams(), threads = omp_get_num_threads();
  CHECK(teams == 7 && threads == 64);

  for (factor = 1; factor <= 2; factor++) {
#pragma omp target update to(factor)
    long sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < 10000; i++) sum += ON_DEVICE * factor * i;
    CHECK(sum == factor * 49995000L);
  }

  uintptr_t function = (uintptr_t)triple;
  int answers[200];
#pragma omp target teams distribute parallel for map(from : answers)
  for (int i = 0; i < 200; i++) {
    int number = i;
    answers[i] = __llvm_omp_host_call((void *)function, &number, sizeof number);
  }
  for (int i = 0; i < 200; i++) CHECK(answers[i] == 3 * i);
  CHECK(calls == 200);
}
