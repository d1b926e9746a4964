// Two libraries whose kernels and device globals have the same names each keep their own code and data.
// BUILD: $CC -O1 -DLIB=100 -shared -fPIC $SRC -o liba.so
// BUILD: $CC -O1 -DLIB=200 -shared -fPIC $SRC -o libb.so
// BUILD: $CC -O1 $SRC -o a -ldl
#include "../check.h"

#ifdef LIB
#pragma omp declare target
int state = LIB;
#pragma omp end declare target

int bump(void) {
  int result = -1;
#pragma omp target map(tofrom : result)
  if (!omp_is_initial_device()) result = LIB * 1000 + ++state;
  return result;
}

int fetch(void) {
#pragma omp target update from(state)
  return state;
}
#else
static int call(void *lib, const char *name) { return ((int (*)(void))dlsym(lib, name))(); }

int main(void) {
  void *a = dlopen("./liba.so", RTLD_NOW), *b = dlopen("./libb.so", RTLD_NOW);
  CHECK(a && b);
  CHECK(call(a, "bump") == 100101);
  CHECK(call(b, "bump") == 200201);
  CHECK(call(a, "bump") == 100102);
  CHECK(call(a, "fetch") == 102);
  CHECK(call(b, "fetch") == 201);
  CHECK(dlclose(a) == 0);
  CHECK(call(b, "bump") == 200202);
  CHECK(call(b, "fetch") == 202);
}
#endif
