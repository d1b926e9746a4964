// Thousands of nowait regions and data constructs, ordered only by depend clauses, run in order within each chain.
// DEVICES: host cuda amdgpu
// RUN: ./a $(by_gpu 40 40)
#include "../check.h"

enum { CHAINS = 16 };
static unsigned long state[CHAINS][8];

int main(int argc, char **argv) {
  const int steps = argc > 1 ? atoi(argv[1]) : 250;
  for (int c = 0; c < CHAINS; c++) {
    unsigned long *p = state[c];
    p[0] = c;
#pragma omp target enter data map(to : p[0:8]) nowait depend(out : p[0])
  }
  for (int step = 0; step < steps; step++)
    for (int c = 0; c < CHAINS; c++) {
      unsigned long *p = state[c];
#pragma omp target map(alloc : p[0:8]) firstprivate(step) nowait depend(inout : p[0])
      {
        p[0] = p[0] * 31 + step;
        p[7] += !omp_is_initial_device();
      }
    }
  for (int c = 0; c < CHAINS; c++) {
    unsigned long *p = state[c];
#pragma omp target exit data map(from : p[0:8]) nowait depend(inout : p[0])
  }
#pragma omp taskwait
  for (int c = 0; c < CHAINS; c++) {
    unsigned long expected = c;
    for (int step = 0; step < steps; step++) expected = expected * 31 + step;
    CHECK(state[c][0] == expected);
    CHECK(state[c][7] == steps);
    CHECK(!omp_target_is_present(state[c], omp_get_default_device()));
  }
}
