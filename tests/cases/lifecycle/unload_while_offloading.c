// Loading, running and unloading one library does not disturb threads that are offloading from another.
// DEVICES: host cuda amdgpu
// BUILD: $CC -O1 -DLIB -DNAME=steady -shared -fPIC $SRC -o libsteady.so
// BUILD: $CC -O1 -DLIB -DNAME=passing -shared -fPIC $SRC -o libpassing.so
// BUILD: $CC -O1 $SRC -o a -ldl -pthread
// RUN: ./a $(by_gpu 30 30)
#include "../check.h"
#include <pthread.h>
#include <stdatomic.h>

#ifdef LIB
int NAME(int x) {
  int result = -1;
#pragma omp target map(to : x) map(tofrom : result)
  if (!omp_is_initial_device()) result = 2 * x;
  return result;
}
#else
typedef int (*kernel)(int);
static kernel steady;
static atomic_int stop;

static void *work(void *unused) {
  for (int i = 0; !stop; i = (i + 1) % 1000) CHECK(steady(i) == 2 * i);
  return unused;
}

int main(int argc, char **argv) {
  const int cycles = argc > 1 ? atoi(argv[1]) : 300;
  void *kept = dlopen("./libsteady.so", RTLD_NOW);
  CHECK(kept);
  steady = (kernel)dlsym(kept, "steady");
  CHECK(steady(1) == 2);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
  for (int cycle = 0; cycle < cycles; cycle++) {
    void *lib = dlopen("./libpassing.so", RTLD_NOW);
    CHECK(lib);
    CHECK(((kernel)dlsym(lib, "passing"))(cycle) == 2 * cycle);
    CHECK(dlclose(lib) == 0);
  }
  stop = 1;
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}
#endif
