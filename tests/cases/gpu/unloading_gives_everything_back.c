// Closing a library unloads its module and frees its variables, so it can be reloaded far beyond the GPU's memory.
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libk.so
// BUILD: $CC -O1 $SRC -o a -ldl
// SIMULATED: LIBOMPTARGET_HEAP_SIZE=8M SIM_MEMORY=$((64 << 20)) record ./a
// SIMULATED: called 20 "$(by_gpu 'cuModuleLoadData(Ex)?' hsa_executable_freeze)" cycles
// SIMULATED: called 20 "$(by_gpu cuModuleUnload hsa_executable_destroy)" cycles
#include "gpu.h"

#ifdef LIB
#pragma omp declare target
char large[8 << 20];
#pragma omp end declare target

int bump(void) {
  int result = 0;
#pragma omp target map(from : result)
  result = large[sizeof large - 1] += ON_DEVICE;
  return result;
}
#else
int main(void) {
  require_device_with_own_memory();
  section("cycles");
  for (int cycle = 0; cycle < 20; cycle++) {
    void *library = dlopen("./libk.so", RTLD_NOW);
    CHECK(library);
    CHECK(((int (*)(void))dlsym(library, "bump"))() == 1);
    CHECK(dlclose(library) == 0);
  }
  section("exit");
}
#endif
