// Large blocks are reused without the driver, and given back when memory runs out. What cannot fit is an error.
// CLANG: 19
// BUILD: $CC -O1 -g $SRC -o a
// SIMULATED: LIBOMPTARGET_HEAP_SIZE=1M SIM_MEMORY=$((100 << 20)) record ./a && called 0 "$(by_gpu 'cuMem(Alloc|Free)(_v2)?' 'hsa_amd_memory_pool_(allocate|free)')" reuse
// SIMULATED: LIBOMPTARGET_HEAP_SIZE=1M SIM_MEMORY=$((70 << 20)) fatal ./a && says 'out of memory' '\b83886080 bytes' "$(place here)"
#include "gpu.h"

static void use(char *data, size_t mebibytes) {
  size_t size = mebibytes << 20;
  int on_device = 0;
#pragma omp target map(alloc : data[0:size]) map(from : on_device) // here
  on_device = data[0] = data[size - 1] = ON_DEVICE;
  CHECK(on_device);
}

int main(void) {
  char *data = malloc(80 << 20);
  use(data, 40);
  section("reuse");
  use(data, 40);
  section("growth");
  use(data, 64);
  use(data, 80);
  use(data, 30);
}
