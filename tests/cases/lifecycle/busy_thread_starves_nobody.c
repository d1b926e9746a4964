// A small region on its own data does not wait for hundreds of another thread's 1 MiB updates.
// CLANG: 22
// SECONDS: 90
#include "../check.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

static char field[1 << 20];
static atomic_long updates;
static atomic_int stop;
static cpu_set_t allowed;

// Each thread gets a core of its own, as it would on a machine that is not busy.
static void take_core(int which) {
  for (int core = 0; core < CPU_SETSIZE; core++)
    if (CPU_ISSET(core, &allowed) && which-- == 0) {
      cpu_set_t one;
      CPU_ZERO(&one);
      CPU_SET(core, &one);
      sched_setaffinity(0, sizeof one, &one);
    }
}

static void *update_until_stopped(void *unused) {
  take_core(1);
#pragma omp target data map(to : field)
  while (!stop) {
#pragma omp target update to(field)
    updates++;
  }
  return unused;
}

int main(void) {
  enum { TRIES = 40 };
  int starved = 0;
  pthread_t thread;
  sched_getaffinity(0, sizeof allowed, &allowed);
  require_device_with_own_memory();
  take_core(0);
  pthread_create(&thread, NULL, update_until_stopped, NULL);
  while (updates < 10) usleep(1000);
  for (int round = 0; round < TRIES; round++) {
    usleep(1000);
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    long passed = -updates;
    require_device_with_own_memory();
    passed += updates;
    getrusage(RUSAGE_THREAD, &after);
    // A round in which another process took this thread's core says nothing about the lock.
    starved += passed > 100 && after.ru_nivcsw == before.ru_nivcsw;
  }
  stop = 1;
  pthread_join(thread, NULL);
  CHECK(starved <= TRIES / 8);
}
