// No count or copy is lost while threads pass between data of their own, slices of one array, and shared data.
// BUILD: $CC -O1 $SRC -o a -pthread
#include "../check.h"
#include <pthread.h>

enum { THREADS = 4, SLICES = 64, LENGTH = 8, PHASES = 12, ROUNDS = 1500 };
static long grid[THREADS * SLICES * LENGTH], common[THREADS * LENGTH], *handed[THREADS];
static pthread_barrier_t barrier;

static void own_data(long *own) {
  struct { long *values, step; } holder = {own, 1};
#pragma omp target map(holder, holder.values[:LENGTH])
  holder.values[0] += holder.step * ON_DEVICE;
}

// The region finds its slice through the array's start, which lies in nothing that is mapped.
static void slice_of_grid(long first) {
  long *cells = grid + first - 1;
#pragma omp target data map(cells[1:LENGTH - 1])
#pragma omp target
  cells[1] += ON_DEVICE;
}

static void shared_data(long thread, long *own) {
#pragma omp target map(common, own[:LENGTH])
  common[thread * LENGTH] += ON_DEVICE, own[0] += ON_DEVICE;
}

static void *work(void *number) {
  const long thread = (long)number;
  long *own = calloc(LENGTH, sizeof(long));
  for (int phase = 0; phase < PHASES; phase++) {
    // Mapped by one thread before the phase, and unmapped by another after it.
    long *gift = handed[thread] = calloc(LENGTH, sizeof(long));
#pragma omp target enter data map(to : gift[:LENGTH])
#pragma omp target
    gift[0] = thread + ON_DEVICE;
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < ROUNDS; round++) {
      if (phase % 3 == 2 && round % 2) shared_data(thread, own);
      else own_data(own);
      if (phase % 3 == 1) slice_of_grid((thread * SLICES + round % SLICES) * LENGTH + 1);
    }
    gift = handed[(thread + 1) % THREADS];
    CHECK(gift[0] == 0 && omp_target_is_present(gift, omp_get_default_device()));
#pragma omp target exit data map(from : gift[:LENGTH])
    CHECK(gift[0] == (thread + 1) % THREADS + 1 && !omp_target_is_present(gift, omp_get_default_device()));
    pthread_barrier_wait(&barrier);
    free(gift);
  }
  CHECK(own[0] == PHASES * ROUNDS);
  free(own);
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  pthread_barrier_init(&barrier, NULL, THREADS);
  for (long i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
  long total = 0;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS * SLICES * LENGTH; i++) total += grid[i];
  CHECK(total == THREADS * PHASES / 3 * ROUNDS);
  for (int i = 0; i < THREADS; i++) CHECK(common[i * LENGTH] == PHASES / 3 * ROUNDS / 2);
}
