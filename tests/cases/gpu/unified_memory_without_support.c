// Requiring unified shared memory of a GPU that cannot reach all host memory gets a warning, and managed memory works.
// CLANG: 19
// SIMULATED: warns ./a && says unified_shared_memory
#pragma omp requires unified_shared_memory

#include "gpu.h"

int main(void) {
  int *cell = llvm_omp_target_alloc_shared(sizeof *cell, 0);
  for (int round = 0; round < 2; round++) {
#pragma omp target
    *cell = round + ON_DEVICE;
    CHECK(*cell == round + 1);
  }
}
