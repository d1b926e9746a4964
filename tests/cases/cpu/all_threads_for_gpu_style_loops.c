// On a host device, `teams distribute`, a `teams loop` that calls a function, and a `nowait` region each use several threads.
// CLANG: 19 22
// RUN: OMP_NUM_THREADS=2 ./a
#include "../check.h"
#include <sys/syscall.h>
#include <unistd.h>
enum { N = 4096 };
static long thread[N];

static int alone(const char *form) {
  for (int i = 1; i < N; i++)
    if (thread[i] != thread[0]) return 0;
  printf("[%s: one thread] ", form);
  return 1;
}

int main(void) {
  require_device_with_own_memory();
  int serial = 0;
#pragma omp target teams distribute parallel for map(from: thread)
  for (int i = 0; i < N; i++) thread[i] = syscall(SYS_gettid);
  serial += alone("teams distribute parallel for");
#pragma omp target teams distribute map(from: thread)
  for (int i = 0; i < N; i++) thread[i] = syscall(SYS_gettid);
  serial += alone("teams distribute");
#pragma omp target teams loop map(from: thread)
  for (int i = 0; i < N; i++) thread[i] = syscall(SYS_gettid);
  serial += alone("teams loop");
#pragma omp target teams distribute parallel for map(from: thread) nowait
  for (int i = 0; i < N; i++) thread[i] = syscall(SYS_gettid);
#pragma omp taskwait
  serial += alone("nowait");
  return serial != 0;
}
