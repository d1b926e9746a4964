// dlclose runs a library's device destructors there and then, in reverse order, after each load.
// BUILD: $CXX -O1 -DLIB -shared -fPIC $SRC -o libk.so
// BUILD: $CXX -O1 $SRC -o a -ldl
// RUN: ./a | tee out && [ "$(cat out)" = "+1 +2 +3 ran -3 -2 -1 closed +1 +2 +3 ran -3 -2 -1 closed " ]
#include "../check.h"

#ifdef LIB
#pragma omp declare target
struct Tracked {
  int id;
  Tracked(int id) : id(id) {
    if (ON_DEVICE) printf("+%d ", id);
  }
  ~Tracked() {
    if (ON_DEVICE) printf("-%d ", id);
  }
};
Tracked one(1);
Tracked two(2);
Tracked three(3);
#pragma omp end declare target

extern "C" void run() {
#pragma omp target
  if (ON_DEVICE && one.id + two.id + three.id == 6) printf("ran ");
}
#else
int main() {
  for (int i = 0; i < 2; i++) {
    void *lib = dlopen("./libk.so", RTLD_NOW);
    CHECK(lib);
    ((void (*)())dlsym(lib, "run"))();
    CHECK(dlclose(lib) == 0);
    printf("closed ");
  }
}
#endif
