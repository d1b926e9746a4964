// A pointer used in a region keeps its value when it points at nothing that is mapped (OpenMP 5.2).
// CLANG: 13..
#include "../check.h"
#include <stdint.h>

int main(void) {
  require_device_with_own_memory();
  int *mapped = calloc(4, sizeof(int)), *unmapped = calloc(4, sizeof(int));
  uintptr_t mapped_inside = 0, unmapped_inside = 0;
#pragma omp target data map(to : mapped[0:4])
#pragma omp target map(from : mapped_inside, unmapped_inside)
  {
    mapped_inside = ON_DEVICE ? (uintptr_t)mapped : 0;
    unmapped_inside = (uintptr_t)unmapped;
  }
  CHECK(mapped_inside != 0 && mapped_inside != (uintptr_t)mapped);
  CHECK(unmapped_inside == (uintptr_t)unmapped);
}
