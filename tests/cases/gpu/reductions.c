// Reductions across teams are right for several types at once, again and again, and from several threads at once.
// DEVICES: cuda amdgpu virtual
// BUILD: $CC -O2 $SRC -o a -pthread
#include "gpu.h"
#include <pthread.h>

enum { THREADS = 4, ROUNDS = 10 };

static void *reduce(void *seed) {
  for (long round = 0; round < ROUNDS; round++) {
    long n = 1000 + 7919 * round + (long)seed, sum = 5;
    double most = -1;
    char all_on_device = 1;
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(max : most) reduction(&& : all_on_device)
    for (long i = 0; i < n; i++) {
      sum += i;
      most = i > most ? i : most;
      all_on_device = all_on_device && ON_DEVICE;
    }
    CHECK(sum == 5 + n * (n - 1) / 2 && most == n - 1 && all_on_device);

    int teams = 0;
#pragma omp target teams distribute reduction(+ : teams)
    for (int i = 0; i < 2000; i++) teams += ON_DEVICE;
    CHECK(teams == 2000);
  }
  return NULL;
}

int main(void) {
  reduce(NULL);
  // Before 18, all of an image's launches share one reduction buffer inside it.
  if (__clang_major__ < 18) return 0;
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, reduce, (void *)i) == 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
