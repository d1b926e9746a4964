// Code objects of versions 4 and 5 each get the implicit arguments that LLVM's runtime gives them.
// CLANG: 19
// DEVICES: amdgpu
// BUILD: for version in 4 5; do $CC -O2 $(by_gpu '' -mcode-object-version=$version) $SRC -o v$version || exit; done
// SIMULATED: same_as_stock ./v4 && mv trace trace4 && same_as_stock ./v5 && ! cmp -s trace trace4
#include "gpu.h"

int main(void) {
  int *squares = pinned(1000 * sizeof *squares);
#pragma omp target teams distribute parallel for is_device_ptr(squares) num_teams(3) thread_limit(100) ompx_dyn_cgroup_mem(512)
  for (int i = 0; i < 1000; i++) squares[i] = ON_DEVICE * i * i;
  for (int i = 0; i < 1000; i++) CHECK(squares[i] == i * i);
}
