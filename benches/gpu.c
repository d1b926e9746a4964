// The runtime's own cost for each construct on a GPU's path. It runs on a null driver, where kernels do nothing, so
// only copies can be checked.
#include "bench.h"

enum { N = 20000 };
static double a[16], b[16], c[16], d[16], e[16], f[16], g[16], h[16];

static double launch_empty(void) {
  double start = now();
  for (int i = 0; i < N; i++) {
#pragma omp target
    {}
  }
  return (now() - start) / N;
}

static double launch_map8(void) {
  double start = now();
  for (int i = 0; i < N; i++) {
#pragma omp target teams distribute parallel for map(a, b, c, d, e, f, g, h)
    for (int k = 0; k < 16; k++) a[k] += b[k] + c[k] + d[k] + e[k] + f[k] + g[k] + h[k];
  }
  return (now() - start) / N;
}

static double launch_present8(void) {
#pragma omp target enter data map(to : a, b, c, d, e, f, g, h)
  return launch_map8();
}

static double launch_reduction(void) {
#pragma omp target enter data map(to : a)
  double start = now();
  for (int i = 0; i < N; i++) {
    double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int k = 0; k < 16; k++) sum += a[k];
  }
  return (now() - start) / N;
}

static double update_small(void) {
#pragma omp target enter data map(to : a)
  double start = now();
  for (int i = 0; i < N; i++) {
    a[0] = i;
#pragma omp target update to(a)
  }
  double each = (now() - start) / N;
  a[0] = 0;
#pragma omp target update from(a)
  CHECK(a[0] == N - 1);
  return each;
}

static double enter_exit(void) {
  double start = now();
  for (int i = 0; i < N; i++) {
    a[0] = i;
#pragma omp target enter data map(to : a, b)
    a[0] = -1;
#pragma omp target exit data map(from : a, b)
    CHECK(a[0] == i);
  }
  return (now() - start) / N;
}

CASES(CASE(launch_empty), CASE(launch_present8), CASE(launch_map8), CASE(launch_reduction), CASE(update_small),
      CASE(enter_exit))
