// A library built by clang 14 and a program built by another release share one device data environment.
// CLANG: 15 16 19 22
// BUILD: $CC14 -O1 -DLIB -shared -fPIC $SRC -o libold.so
// BUILD: $CC -O1 $SRC -o a -ldl
#include "../check.h"

#ifdef LIB
int triple(int *data) {
  int device = 0;
  if (!omp_target_is_present(data, omp_get_default_device())) return 0;
#pragma omp target map(tofrom : data[0:100], device)
  {
    for (int i = 0; i < 100; i++) data[i] *= 3;
    device = !omp_is_initial_device();
  }
  return device;
}

void leave(int *data) {
#pragma omp target exit data map(from : data[0:100])
}
#else
int main(void) {
  int data[100] = {0};
#pragma omp target enter data map(to : data)
#pragma omp target
  for (int i = 0; i < 100; i++) data[i] = i + 1;

  void *lib = dlopen("./libold.so", RTLD_NOW);
  if (!lib) return puts(dlerror()), 1;
  CHECK(((int (*)(int *))dlsym(lib, "triple"))(data));
  CHECK(data[99] == 0);
  ((void (*)(int *))dlsym(lib, "leave"))(data);
  CHECK(!omp_target_is_present(data, omp_get_default_device()));
  for (int i = 0; i < 100; i++) CHECK(data[i] == 3 * (i + 1));
}
#endif
