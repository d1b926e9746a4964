// With unified shared memory, a close map of part of an already mapped array uses the existing storage.
// CLANG: 13..
// DEVICES: host amdgpu
// RUN: SIM_AGENTS=gfx90a:sramecc+:xnack+ ./a
#pragma omp requires unified_shared_memory

#include "../check.h"

int main(void) {
  int field[24] = {0};
#pragma omp target data map(tofrom : field)
  {
#pragma omp target map(close, alloc : field[8:4])
    for (int i = 8; i < 12; i++)
      field[i] = ON_DEVICE ? i : 0;
  }
  for (int i = 0; i < 24; i++)
    CHECK(field[i] == (i >= 8 && i < 12 ? i : 0));
}
