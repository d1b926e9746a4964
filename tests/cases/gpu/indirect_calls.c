// Each of several indirect functions is reached through its host address, passed by value or looked up on the GPU.
// DEVICES: cuda amdgpu virtual
// CLANG: 19 22
// BUILD: $CC -O1 -fopenmp-version=51 $SRC -o a
// RUN: quiet ./a
#include "gpu.h"

#define EACH(f) f(3) f(0) f(4) f(1) f(2)
#define DEFINE(n) int times##n(int x) { return ON_DEVICE ? n * x + 1 : 0; }
EACH(DEFINE)
#pragma omp declare target to(times0, times1, times2, times3, times4) indirect

#pragma omp declare target
void *__llvm_omp_indirect_call_lookup(void *host);
#pragma omp end declare target

int main(void) {
  typedef int (*Function)(int);
  const Function functions[] = {times0, times1, times2, times3, times4};
  for (int n = 0; n < 5; n++) {
    Function function = functions[n];
    uintptr_t host_address = (uintptr_t)function;
    int result = 0, is_in_table = 1;
#pragma omp target map(tofrom : result, is_in_table)
    {
      result = function(10);
      // A twin has no table. The simulator checks it instead.
#if IS_GPU_CODE
      is_in_table = __llvm_omp_indirect_call_lookup((void *)host_address) == (void *)function;
#else
      is_in_table = host_address != (uintptr_t)function;
#endif
    }
    CHECK(result == 10 * n + 1 && is_in_table);
  }

  // A pointer that is passed by value could be to a function, but this one is to data that the region maps.
  int data[2] = {0}, *pointer = data;
#pragma omp target map(tofrom : data) firstprivate(pointer)
  data[0] = pointer ? ON_DEVICE : 0;
  CHECK(data[0] == 1);
}
