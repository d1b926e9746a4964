// A library's device objects are built in order before its first kernel, and destroyed when it is closed, each time.
// For AMD, clang 14 does not make kernels of constructors.
// DEVICES: cuda amdgpu virtual
// EXCEPT: amdgpu:14
// BUILD: $CXX -O1 -DLIB -shared -fPIC $SRC -o libk.so
// BUILD: $CXX -O1 $SRC -o a -ldl
// RUN: quiet ./a
#include "gpu.h"

#ifdef LIB
#pragma omp declare target
// Volatile, or the optimiser would run the constructors itself.
volatile int built = 0;
int *destroyed = nullptr;

struct Tracked {
  int id;
  Tracked(int id) : id(ON_DEVICE ? id : 0) { built = 10 * built + this->id; }
  ~Tracked() {
    if (destroyed) *destroyed = 10 * *destroyed + id;
  }
};
Tracked one(1);
Tracked two(2);
Tracked three(3);
#pragma omp end declare target

extern "C" int run(int *record) {
  int seen = 0;
#pragma omp target is_device_ptr(record) map(from : seen)
  destroyed = record, seen = 10 * built + one.id + two.id + three.id;
  return seen;
}
#else
int main() {
  require_device_with_own_memory();
  int *destroyed = (int *)pinned(sizeof(int));
  for (int cycle = 0; cycle < 3; cycle++) {
    void *library = dlopen("./libk.so", RTLD_NOW);
    CHECK(library);
    auto run = (int (*)(int *))dlsym(library, "run");
    *destroyed = 0;
    CHECK(run(destroyed) == 1236 && run(destroyed) == 1236);
    CHECK(*destroyed == 0);
    CHECK(dlclose(library) == 0);
    CHECK(*destroyed == 321);
  }
}
#endif
