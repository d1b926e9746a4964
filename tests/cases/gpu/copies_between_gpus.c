// A copy from one GPU to another follows the kernel that wrote its source, and ends before the one that reads it.
// DEVICES: cuda amdgpu virtual
// CLANG: 19
// GPUS: 2
// BUILD: $CC -O2 $SRC -o a
// RUN: quiet ./a
// SIMULATED: record ./a && called 0 'cuMemcpy(DtoH|HtoD).*' copy && called 8 "$(by_gpu 'cuMemcpy.*' 'hsa_amd_memory_async_copy.*')" copy
#include "gpu.h"

int main(void) {
  for (int round = 0; round < 8; round++) {
    int from = round % 2, to = 1 - from, n = 5 << 2 * round, right = 0;
    int *source = omp_target_alloc(n * sizeof(int), from), *copy = omp_target_alloc(n * sizeof(int), to);
#pragma omp target device(from) is_device_ptr(source)
    for (int i = 0; i < n; i++) source[i] = i + round;
    section("copy");
    CHECK(omp_target_memcpy(copy, source, n * sizeof(int), 0, 0, to, from) == 0);
    section("check");
    omp_target_free(source, from);
#pragma omp target device(to) is_device_ptr(copy) map(tofrom : right)
    for (int i = 0; i < n; i++) right += ON_DEVICE && copy[i] == i + round;
    CHECK(right == n);
    omp_target_free(copy, to);
  }
}
