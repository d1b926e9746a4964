// A libomp that started before the runtime was loaded still counts its devices.
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libk.so
// BUILD: cc $SRC -o a -ldl
// RUN: ./a && ./a global
#ifdef LIB
#include "../check.h"

int run(void) {
  require_device_with_own_memory();
  return omp_get_num_devices();
}
#else
#include <assert.h>
#include <dlfcn.h>

static int call(void *lib, const char *name) { return ((int (*)(void))dlsym(lib, name))(); }

int main(int argc, char **argv) {
  void *libomp = dlopen("libomp.so.5", RTLD_NOW | (argc > 1 ? RTLD_GLOBAL : RTLD_LOCAL));
  assert(libomp && call(libomp, "omp_get_max_threads") > 0 && call(libomp, "omp_get_num_devices") == 0);
  void *lib = dlopen("./libk.so", RTLD_NOW);
  assert(lib && call(lib, "run") == 4);
  assert(call(libomp, "omp_get_num_devices") == 4 && call(libomp, "omp_get_initial_device") == 4);
}
#endif
