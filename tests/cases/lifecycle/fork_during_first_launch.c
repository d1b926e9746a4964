// A child forked at any moment of another thread's first launch can offload.
// BUILD: $CC -O1 $SRC -o a -pthread
// RUN: for delay in $(seq 0 40 2000); do ./a $delay || { echo "forked after $delay us"; exit 1; }; done
// SECONDS: 60
#include "../check.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t start;

static void *launch(void *unused) {
  omp_get_max_threads();
  pthread_barrier_wait(&start);
  require_device_with_own_memory();
  return unused;
}

int main(int argc, char **argv) {
  CHECK(omp_get_max_threads() > 0);
  pthread_barrier_init(&start, NULL, 2);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, launch, NULL) == 0);
  pthread_barrier_wait(&start);
  usleep(atoi(argv[1]));
  pid_t child = fork();
  if (child == 0) alarm(10), require_device_with_own_memory(), _exit(0);
  int status;
  CHECK(child > 0 && waitpid(child, &status, 0) == child);
  if (status) return fprintf(stderr, "the child's wait status is %d\n", status), 1;
  pthread_join(thread, NULL);
}
