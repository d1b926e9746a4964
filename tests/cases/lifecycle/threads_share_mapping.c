// Threads that map and unmap the same array at once always find its contents on the device, and leave it unmapped.
// DEVICES: host cuda amdgpu
// BUILD: $CC -O1 $SRC -o a -pthread
// RUN: ./a $(by_gpu 8 8)
#include "../check.h"
#include <pthread.h>

enum { THREADS = 8, N = 1 << 18 };
static int *shared;
static int rounds = 150, version;
static pthread_barrier_t barrier;

static void *work(void *arg) {
  int *data = shared;
  for (int round = 1; round <= rounds; round++) {
    if (!arg) {
      CHECK(!omp_target_is_present(data, 0));
      for (int i = 0; i < N; i++) data[i] = round;
      version = round;
    }
    pthread_barrier_wait(&barrier);
    for (int repeat = 0; repeat < 10; repeat++) {
      int sum = -1;
#pragma omp target device(0) map(to : data[0:N]) map(tofrom : sum)
      if (!omp_is_initial_device()) sum = data[0] + data[N / 2] + data[N - 1];
      CHECK(sum == 3 * version);
    }
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}

int main(int argc, char **argv) {
  if (argc > 1) rounds = atoi(argv[1]);
  shared = malloc(N * sizeof *shared);
  pthread_barrier_init(&barrier, NULL, THREADS);
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  CHECK(!omp_target_is_present(shared, 0));
}
