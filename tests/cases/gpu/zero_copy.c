// With xnack on, an APU (or any GPU under OMPX_APU_MAPS) uses the host's storage for a map. Globals keep their copies.
// CLANG: 19
// DEVICES: amdgpu
// SIMULATED: SIM_AGENTS=gfx90a:sramecc+:xnack+:apu quiet ./a shared
// SIMULATED: SIM_AGENTS=gfx90a:sramecc+:xnack+ OMPX_APU_MAPS=1 quiet ./a shared
// SIMULATED: SIM_AGENTS=gfx90a:sramecc+:xnack+ quiet ./a copied
// SIMULATED: SIM_AGENTS=gfx90a:sramecc+:xnack-:apu quiet ./a copied
#include "gpu.h"

#pragma omp declare target
int global = 1;
#pragma omp end declare target

int main(int argc, char **argv) {
  int is_shared = !strcmp(argv[1], "shared");
  int *data = calloc(2, sizeof *data);
  global = 10;
#pragma omp target data map(tofrom : data[0:2])
  {
#pragma omp target
    data[0] = ON_DEVICE * global;
    CHECK(data[0] == is_shared);
#pragma omp target update to(global)
#pragma omp target
    data[1] = global++;
  }
  CHECK(data[0] == 1 && data[1] == 10 && global == 10);
}
