// A program that requires unified shared memory gets an error on a GPU that cannot reach all host memory.
// CLANG: 19
// SIMULATED: fatal ./a && says unified_shared_memory
#pragma omp requires unified_shared_memory

#include "gpu.h"

int main(void) {
  int *cell = calloc(1, sizeof *cell);
#pragma omp target
  *cell = 1;
}
