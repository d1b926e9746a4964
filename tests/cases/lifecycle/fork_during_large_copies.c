// A child forked while another thread copies a large array can map that array and sees all of it.
// BUILD: $CC -O1 $SRC -o a -pthread
// SECONDS: 60
#include "../check.h"
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 16 << 20 };
static char large[SIZE];
static atomic_int stop, rounds;

static void offload(void) {
  int sum = 0;
#pragma omp target device(0) map(to : large) map(from : sum)
  sum = ON_DEVICE + large[0] + large[SIZE / 2] + large[SIZE - 1];
  CHECK(sum == 22);
}

static void *work(void *unused) {
  for (; !stop; rounds++) offload();
  return unused;
}

int main(void) {
  memset(large, 7, SIZE);
  CHECK(omp_get_max_threads() > 0);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
  while (!rounds) usleep(100);
  for (int round = 0; round < 20; round++) {
    pid_t child = fork();
    if (child == 0) alarm(10), offload(), _exit(0);
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  }
  stop = 1;
  pthread_join(thread, NULL);
}
