// With unified shared memory, device functions reach declare target and link variables and unmapped heap data.
// CLANG: 13..
// DEVICES: host amdgpu
// RUN: SIM_AGENTS=gfx90a:sramecc+:xnack+ ./a
#pragma omp requires unified_shared_memory

#include "../check.h"

#pragma omp declare target
int offsets[4] = {1, 2, 3, 4};
#pragma omp end declare target
int factor = 1;
#pragma omp declare target link(factor)

#pragma omp declare target
static int scaled(int i) { return offsets[i] * factor; }
#pragma omp end declare target

int main(void) {
  int *out = calloc(4, sizeof *out);
  offsets[3] = 40;
  factor = 3;
#pragma omp target update to(offsets)
#pragma omp target map(to : factor)
  {
    for (int i = 0; ON_DEVICE && i < 4; i++)
      out[i] = scaled(i);
    offsets[0] = 9;
  }
#pragma omp target update from(offsets)
  CHECK(out[0] == 3 && out[3] == 120);
  CHECK(offsets[0] == 9);
}
