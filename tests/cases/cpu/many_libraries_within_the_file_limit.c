// 1,000 loaded libraries can each offload to two devices under the usual limit of 1,024 open files.
// CLANG: 22
// BUILD: $CC -O1 -DLIBRARY -shared -fPIC $SRC -o part.so && for i in $(seq 1000); do cp part.so part$i.so; done
// BUILD: $CC -O1 $SRC -o a
// RUN: ulimit -n 1024 && ./a
// SECONDS: 90
#include "../check.h"

#ifdef LIBRARY
#pragma omp declare target
static int calls;
#pragma omp end declare target

int count_call(int device) {
  int result = 0;
#pragma omp target map(from : result) device(device)
  result = ON_DEVICE ? ++calls : -1;
  return result;
}
#else
int main(void) {
  for (int round = 1; round <= 2; round++)
    for (int i = 1; i <= 1000; i++) {
      char name[32];
      snprintf(name, sizeof name, "./part%d.so", i);
      void *library = dlopen(name, RTLD_NOW);
      CHECK(library);
      int (*count_call)(int) = (int (*)(int))dlsym(library, "count_call");
      CHECK(count_call(0) == round && count_call(1) == round);
    }
  for (int i = 0; i < 900; i++) CHECK(fopen("/dev/null", "r"));
}
#endif
