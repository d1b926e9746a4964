// A child forked while another thread is inside the runtime can still offload.
// BUILD: $CC -O1 $SRC -o a -pthread
// SECONDS: 10
#include "../check.h"
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int stop, running;

static void offload(int x) {
  int data[256] = {x};
#pragma omp target device(0) map(tofrom : data)
  if (!omp_is_initial_device()) data[255] = data[0] + 1;
  CHECK(data[255] == x + 1);
}

static void *work(void *unused) {
  while (!stop) {
    offload(1);
    running = 1;
  }
  return unused;
}

int main(void) {
  CHECK(omp_get_max_threads() > 0);
  offload(0);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
  while (!running) usleep(100);
  for (int round = 0; round < 100; round++) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
      alarm(3);
      offload(round);
      _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    int child_hung = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
    CHECK(!child_hung);
    CHECK(status == 0);
  }
  stop = 1;
  pthread_join(thread, NULL);
}
