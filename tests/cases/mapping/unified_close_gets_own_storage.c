// With unified shared memory a plain map shares the host's storage, and a close map gets a copy.
// CLANG: 13..
// DEVICES: host amdgpu
// RUN: SIM_AGENTS=gfx90a:sramecc+:xnack+ ./a
#pragma omp requires unified_shared_memory

#include "../check.h"

int main(void) {
  int shared[4] = {1}, near[4] = {1}, returned[4] = {1};
#pragma omp target map(to : shared) map(close, to : near) map(close, tofrom : returned)
  if (ON_DEVICE) shared[0]++, near[0]++, returned[0] += near[0];
  CHECK(shared[0] == 2 && near[0] == 1 && returned[0] == 3);
}
