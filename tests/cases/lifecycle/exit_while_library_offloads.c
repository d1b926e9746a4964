// exit() keeps its status and stays silent while threads offload from a library, whether opened or linked.
// BUILD: $CC -O1 -DLIB -shared -fPIC $SRC -o libk.so
// BUILD: $CC -O1 $SRC -o opened -ldl -pthread && $CC -O1 $SRC -o linked -ldl -pthread -Wl,--no-as-needed ./libk.so
// RUN: for i in $(seq 20); do ends 42 0 0 ./opened || exit; done
// RUN: for i in $(seq 20); do ends 42 0 0 ./linked || exit; done
#include "../check.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#ifdef LIB
#pragma omp declare target
long step = 1;
#pragma omp end declare target

// Apart, or clang 15 and 16 would use up the stack.
__attribute__((noinline)) static void offload(long round) {
  long data[64] = {round};
#pragma omp target device(0) map(tofrom : data)
  if (ON_DEVICE) data[63] = data[0] + step;
  CHECK(data[63] == round + 1);
}

void *work(void *started) {
  for (long round = 0;; round++) {
    offload(round);
    if (round == 50) ++*(atomic_int *)started;
  }
}

// Stands for a library that takes a moment to shut down.
__attribute__((destructor)) static void linger(void) { usleep(5000); }
#else
int main(void) {
  static atomic_int started;
  void *lib = dlopen("./libk.so", RTLD_NOW);
  CHECK(lib && omp_get_max_threads() > 0);
  pthread_t thread;
  for (int i = 0; i < 3; i++) CHECK(pthread_create(&thread, NULL, dlsym(lib, "work"), &started) == 0);
  while (started < 3) usleep(500);
  exit(42);
}
#endif
