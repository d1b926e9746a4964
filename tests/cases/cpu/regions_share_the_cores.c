// Regions that run at once use no more threads than there are cores, and one that is alone uses all of them.
// CLANG: 14..
// RUN: OMP_NUM_THREADS=$(( $(nproc) < 4 ? 4 : $(nproc) )) ./a
// SECONDS: 60
#include "../check.h"
#include <pthread.h>
#include <unistd.h>

enum { LAUNCHERS = 6, ROUNDS = 4 };

// A host device can reach these, so all regions count in them.
static struct Counts { int working, most; } shared;

#pragma omp declare target
static void work(struct Counts *counts) {
  int working = __atomic_add_fetch(&counts->working, 1, __ATOMIC_SEQ_CST);
  __atomic_fetch_max(&counts->most, working, __ATOMIC_SEQ_CST);
  usleep(2000);
  __atomic_sub_fetch(&counts->working, 1, __ATOMIC_SEQ_CST);
}

// Ends only if that many threads are in it at once.
static void meet(int *arrived, int threads) {
  __atomic_add_fetch(arrived, 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(arrived, __ATOMIC_SEQ_CST) < threads) usleep(100);
}
#pragma omp end declare target

static void launch_both_kinds(void) {
  struct Counts *counts = &shared;
  int length = 2 * omp_get_max_threads();
  for (int round = 0; round < ROUNDS; round++) {
#pragma omp target teams distribute is_device_ptr(counts)
    for (int i = 0; i < length; i++) work(counts);
#pragma omp target parallel for is_device_ptr(counts) nowait
    for (int i = 0; i < length; i++) work(counts);
  }
#pragma omp taskwait
}

static pthread_barrier_t launched;

// libomp stops its helper threads when a thread that has used it ends.
static void *launch_and_stay(void *unused) {
  launch_both_kinds();
  pthread_barrier_wait(&launched);
  for (;;) pause();
}

int main(void) {
  require_device_with_own_memory();
  int cores = omp_get_max_threads(), arrived = 0, *place = &arrived;
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp target teams distribute is_device_ptr(place)
  for (int i = 0; i < cores; i++) meet(place, cores);

#pragma omp parallel num_threads(LAUNCHERS)
  launch_both_kinds();
  pthread_t thread;
  pthread_barrier_init(&launched, NULL, LAUNCHERS + 1);
  for (int i = 0; i < LAUNCHERS; i++) CHECK(pthread_create(&thread, NULL, launch_and_stay, NULL) == 0);
  pthread_barrier_wait(&launched);
  CHECK(shared.most > 1 && shared.most <= cores);

  arrived = 0;
#pragma omp target teams distribute parallel for is_device_ptr(place) nowait
  for (int i = 0; i < cores; i++) meet(place, cores);
#pragma omp taskwait

  // Regions that wait for each other still end, although the first has taken every core.
  arrived = 0;
#pragma omp parallel num_threads(2)
#pragma omp target teams distribute is_device_ptr(place)
  for (int i = 0; i < cores; i++)
    if (i == 0) meet(place, 2);
}
