// While a kernel runs, another thread sees what its region has mapped: it can update it, run a region on it, or
// map it too, and then the region copies nothing back. That holds the second time as well as the first.
// CLANG: 19 22
// SECONDS: 60
#include "gpu.h"
#include <pthread.h>

enum { UPDATE, REGION, KEEP, WAYS, LARGE = 1 << 20 };
static volatile int flags[2];
static int large[LARGE];

static void *tell_it_to_stop(void *way) {
  while (!omp_target_is_present((void *)flags, 0)) usleep(1000);
  if ((long)way == KEEP) {
#pragma omp target enter data map(alloc : flags, large)
  }
  if ((long)way == REGION) {
#pragma omp target map(flags) // whichever region ends last copies it back
    flags[0] = 1;
  } else {
    flags[0] = 1;
#pragma omp target update to(flags[0:1])
  }
  return NULL;
}

int main(void) {
  for (long round = 0; round < 2 * WAYS; round++) {
    pthread_t thread;
    flags[0] = flags[1] = large[LARGE - 1] = 0;
    pthread_create(&thread, NULL, tell_it_to_stop, (void *)(round % WAYS));
#pragma omp target map(flags, large)
    {
      while (!flags[0]) {}
      flags[1] = large[LARGE - 1] = ON_DEVICE;
    }
    pthread_join(thread, NULL);
    if (round % WAYS == KEEP) {
      CHECK(flags[1] == 0 && large[LARGE - 1] == 0);
#pragma omp target exit data map(from : flags, large)
    }
    CHECK(flags[1] == 1 && large[LARGE - 1] == 1 && !omp_target_is_present(large, 0));
  }
}
