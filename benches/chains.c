// Chains of dependent `nowait` constructs, on a null driver whose kernels take a set time.
#include "bench.h"
#include <dlfcn.h>

static double a[16];

// The time for which the device stands idle between dependent kernels.
static double chain_gap(int kernels, double kernel_time, int has_updates) {
#pragma omp target enter data map(to : a) nowait
#pragma omp taskwait
  ((void (*)(double))dlsym(dlopen("libnull.so", RTLD_NOW), "null_set_kernel_time"))(kernel_time);
  double start = now();
  for (int i = 0; i < kernels; i++) {
    if (has_updates) {
#pragma omp target update to(a) nowait depend(inout : a)
    }
#pragma omp target nowait depend(inout : a)
    a[0]++;
  }
#pragma omp taskwait
  double gap = (now() - start) / kernels - kernel_time;
  CHECK(gap > 0);
  return gap;
}

static double nowait_chain_gap(void) { return chain_gap(1000, 20e3, 0); }
static double nowait_chain_gap_long(void) { return chain_gap(200, 500e3, 0); }
static double nowait_chain_gap_updates(void) { return chain_gap(1000, 20e3, 1); }

CASES(CASE(nowait_chain_gap), CASE(nowait_chain_gap_long), CASE(nowait_chain_gap_updates))
