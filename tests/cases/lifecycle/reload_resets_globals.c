// Each time a library is closed and opened again, its device globals are back at their initial values.
// DEVICES: host cuda amdgpu
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libk.so
// BUILD: $CC -O1 $SRC -o a -ldl
#include "../check.h"

#ifdef LIB
#pragma omp declare target
int counter = 40;
int zeroed[64];
#pragma omp end declare target

int bump(void) {
  int result = -1;
#pragma omp target map(tofrom : result)
  if (!omp_is_initial_device()) result = ++counter + 1000 * zeroed[63]++;
  return result;
}
#else
int main(void) {
  for (int cycle = 0; cycle < 50; cycle++) {
    void *lib = dlopen("./libk.so", RTLD_NOW);
    CHECK(lib);
    int (*bump)(void) = (int (*)(void))dlsym(lib, "bump");
    CHECK(bump() == 41);
    CHECK(bump() == 1042);
    CHECK(dlclose(lib) == 0);
    CHECK(!dlopen("./libk.so", RTLD_NOW | RTLD_NOLOAD));
  }
}
#endif
