// One seed gives one order of teams and threads, and another seed another. Fresh memory is poisoned.
// RUN: export LIBOMPTARGET_VIRTUAL_GPU_CORES=1; ./a > first && ./a | cmp - first
// RUN: export LIBOMPTARGET_VIRTUAL_GPU_CORES=1 LIBOMPTARGET_VIRTUAL_GPU_SEED=7; ./a > other && ./a | cmp - other && ! cmp -s first other
#include "../check.h"

enum { COUNT = 512 };

int main(void) {
  int order[COUNT], next = 0;
  double fresh[2] = {1, 2}, seen = 0;
#pragma omp target teams distribute parallel for num_teams(8) thread_limit(64) map(next) map(from : order)
  for (int i = 0; i < COUNT; i++) order[__atomic_fetch_add(&next, ON_DEVICE, __ATOMIC_RELAXED)] = i;
  CHECK(next == COUNT);
  for (int i = 0; i < COUNT; i++) printf("%d\n", order[i]);
#pragma omp target map(alloc : fresh) map(from : seen)
  seen = fresh[1];
  CHECK(seen != seen);
}
