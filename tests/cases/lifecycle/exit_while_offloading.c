// exit() ends the process with its own status, without a crash, a hang or a host fallback, while other threads are offloading.
// DEVICES: host cuda amdgpu
// BUILD: $CC -O1 $SRC -o a -pthread
// RUN: for i in $(seq $([ $DEVICE = host ] && echo 20 || echo 5)); do ./a; s=$?; [ $s = 42 ] || { echo "run $i: status $s"; exit 1; }; done
#include "../check.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THREADS = 3 };
static atomic_int started;

// Apart, since clang 15 and 16 take more stack for each region in a loop, until its function returns.
__attribute__((noinline)) static void offload(long round) {
  long data[64] = {round};
#pragma omp target device(0) map(tofrom : data)
  if (!omp_is_initial_device()) data[63] = data[0] + 1;
  CHECK(data[63] == round + 1);
}

static void *work(void *unused) {
  for (long round = 0;; round++) {
    offload(round);
    if (round == 50) started++;
  }
  return unused;
}

// Stands for a program that takes a moment to shut down, such as by flushing a log.
__attribute__((destructor)) static void linger(void) { usleep(5000); }

int main(void) {
  int device = 0;
#pragma omp target device(0) map(from : device)
  device = !omp_is_initial_device();
  CHECK(device);
  pthread_t thread;
  for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
  while (started < THREADS) usleep(500);
  exit(42);
}
