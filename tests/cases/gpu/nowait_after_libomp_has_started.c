// A nowait region works in a library that is opened after libomp has started, and so has not seen the runtime.
// DEVICES: cuda amdgpu virtual
// CLANG: 19 22
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libk.so && cc $SRC -o a -ldl
// RUN: quiet ./a
#ifdef LIB
#include "gpu.h"

int run(void) {
  int value = 0;
#pragma omp target nowait map(tofrom : value)
  value = 5 * ON_DEVICE;
#pragma omp taskwait
  return value == 5;
}
#else
#include <dlfcn.h>

static int call(const char *file, const char *name) { return ((int (*)(void))dlsym(dlopen(file, RTLD_NOW | RTLD_GLOBAL), name))(); }
int main(void) { return !(call("libomp.so.5", "omp_get_max_threads") > 0 && call("./libk.so", "run")); }
#endif
