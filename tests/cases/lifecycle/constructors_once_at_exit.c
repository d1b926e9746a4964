// exit() does not construct an offloading library again, whether it was linked, opened, or needed by one that was opened.
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libk.so && gcc -shared -o libuser.so -Wl,--no-as-needed ./libk.so
// BUILD: $CC -O1 $SRC -o opens -ldl && $CC -O1 $SRC -o linked -ldl -Wl,--no-as-needed ./libk.so
// RUN: quiet ./linked ./libk.so && [ "$(cat out)" = constructed ]
// RUN: quiet ./opens ./libk.so && [ "$(cat out)" = constructed ]
// RUN: quiet ./opens ./libuser.so && [ "$(cat out)" = constructed ]
#include "../check.h"

#ifdef LIB
__attribute__((constructor)) static void announce(void) { dprintf(1, "constructed\n"); }

int runs_on_device(void) {
  int result = 0;
#pragma omp target map(from : result)
  result = ON_DEVICE;
  return result;
}
#else
int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW);
  CHECK(library && ((int (*)(void))dlsym(library, "runs_on_device"))());
}
#endif
