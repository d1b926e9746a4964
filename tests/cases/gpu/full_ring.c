// With one queue of the smallest size, more launches than it holds wait for room, and none is lost or repeated.
// CLANG: 19
// DEVICES: amdgpu
// BUILD: $CC -O1 $SRC -o a -pthread
// RUN: LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE=64 LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES=1 quiet ./a
// SIMULATED: export LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE=4 LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES=1; record ./a && called 1 hsa_queue_create
// SIMULATED: LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE=1 quiet ./a
#include "gpu.h"
#include <pthread.h>

enum { THREADS = 80, ROUNDS = 3 };
static volatile int *gate;
static _Atomic int launching;

static void *work(void *unused) {
  volatile int *open = gate;
  int count = 0;
  launching++;
  for (int round = 0; round < ROUNDS; round++) {
#pragma omp target is_device_ptr(open) map(tofrom : count)
    {
      while (!*open) {}
      count += ON_DEVICE;
    }
  }
  CHECK(count == ROUNDS);
  return unused;
}

int main(void) {
  require_device_with_own_memory();
  gate = pinned(sizeof *gate);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
  while (launching < THREADS) usleep(1000);
  // No kernel ends until the gate opens, so the ring fills meanwhile.
  usleep(200000);
  *gate = 1;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
