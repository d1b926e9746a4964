// Host memory is accessible from the host, and from a device under unified shared memory.
// CLANG: 18..
// DEVICES: host amdgpu
// BUILD: $CC -O1 $SRC -o a $PREFIX/lib/libomptarget.so
// RUN: SIM_AGENTS=gfx90a:sramecc+:xnack+ ./a
#pragma omp requires unified_shared_memory

#include "../check.h"

int main(void) {
  int *cell = calloc(1, sizeof *cell);
  CHECK(omp_target_is_accessible(cell, sizeof *cell, omp_get_initial_device()));
  CHECK(omp_target_is_accessible(cell, sizeof *cell, 0));
  CHECK(!omp_target_is_accessible(NULL, sizeof *cell, 0));
#pragma omp target
  *cell = ON_DEVICE;
  CHECK(*cell == 1);
}
