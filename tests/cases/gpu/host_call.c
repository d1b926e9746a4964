// Every thread of a large grid calls a host function through the device runtime's own RPC client.
// A twin has no such client, so it uses the one of the tests.
// DEVICES: cuda amdgpu virtual
// CLANG: 20 22
// BUILD: $CC -O2 $(by_gpu -DFOR_GPU -DFOR_GPU) $SRC -o a
// RUN: quiet ./a
// SIMULATED: : $STOCK22; on_stock_22 quiet ./a
// SECONDS: 60
#ifdef FOR_GPU
#include "gpu.h"
#if IS_GPU_CODE
unsigned long long __llvm_omp_host_call(void *function, void *argument, size_t size);
#else
#define __llvm_omp_host_call(function, argument, size) ((void)function, (void)argument, 0)
#endif
#else
#include "rpc_client.h"
#define __llvm_omp_host_call(function, argument, size) call_host(OFFLOAD_HOST_CALL, (uint64_t)function, (Bytes){argument, size})
#endif

static long calls;
static unsigned long long triple(void *number) { return calls++, 3 * *(int *)number; }

int main(void) {
  // On a real GPU, more warps than it holds at once, and far more than there are ports.
  const int count = getenv("SIM_TWINS") ? 200 : getenv("LIBOMPTARGET_VIRTUAL_GPU") ? 10000 : 400000;
  uintptr_t function = (uintptr_t)triple;
  int right = 0;
#pragma omp target teams distribute parallel for reduction(+ : right)
  for (int i = 0; i < count; i++) {
    int number = i;
    right += ON_DEVICE && __llvm_omp_host_call((void *)function, &number, sizeof number) == 3 * i;
  }
  CHECK(right == count && calls == count);
}
