// Valgrind and LeakSanitizer find no error and no leak of ours in a program that maps, allocates and unloads.
// NEEDS: valgrind valgrind
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libk.so
// BUILD: $CC -O1 -c $SRC -o a.o && $CC a.o -o a -ldl -pthread
// RUN: valgrind -q --leak-check=full --keep-debuginfo=yes --num-callers=50 --error-exitcode=9 --suppressions=$TESTS/support/libomp.supp ./a
// RUN: LD_PRELOAD=$(cc -print-file-name=liblsan.so) ./a 2> err && [ ! -s err ] || { cat err; false; }
// SECONDS: 120
#include "../check.h"
#include <pthread.h>

#ifdef LIB
int run(void) {
  int on_device = 0;
#pragma omp target device(1) map(from : on_device)
  on_device = ON_DEVICE;
  return on_device;
}
#else
static void *work(void *unused) {
  require_device_with_own_memory();
  struct { int *values; } holder = {calloc(1000, sizeof(int))};
#pragma omp target map(tofrom : holder, holder.values[0:1000])
  holder.values[999] = ON_DEVICE;
  CHECK(holder.values[999]);
  free(holder.values);
  omp_target_free(omp_target_alloc(100, 0), 0);
  return unused;
}

int main(void) {
  work(NULL);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
  for (int i = 0; i < 3; i++) {
    void *lib = dlopen("./libk.so", RTLD_NOW);
    CHECK(lib && ((int (*)(void))dlsym(lib, "run"))() && dlclose(lib) == 0);
  }
}
#endif
