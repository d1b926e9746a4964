// Three loops as they are written for a GPU, and the same loops under host OpenMP. loops.f90 has them in Fortran.
#include "bench.h"

enum { N = 200, STEPS = 500 };
typedef double (*Grid)[N];
typedef double Loop(Grid a, Grid b, Grid c);

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define LOOPS(side, directive) \
  static double triad_on_##side(Grid a, Grid b, Grid c) { \
    PRAGMA(omp directive) \
    for (int j = 0; j < N; j++) \
      for (int i = 0; i < N; i++) a[j][i] = b[j][i] + 3 * c[j][i]; \
    return 0; \
  } \
  static double stencil_on_##side(Grid a, Grid b, Grid c) { \
    PRAGMA(omp directive collapse(2)) \
    for (int j = 1; j < N - 1; j++) \
      for (int i = 1; i < N - 1; i++) a[j][i] = b[j][i - 1] + b[j][i + 1] + b[j - 1][i] + b[j + 1][i]; \
    return 0; \
  } \
  static double sum_on_##side(Grid a, Grid b, Grid c) { \
    double total = 0; \
    PRAGMA(omp directive collapse(2) reduction(+ : total)) \
    for (int j = 0; j < N; j++) \
      for (int i = 0; i < N; i++) total += a[j][i]; \
    return total; \
  }
LOOPS(device, target teams distribute parallel for)
LOOPS(host, parallel for)

static Grid filled(double value) {
  Grid grid = malloc(N * sizeof *grid);
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) grid[j][i] = value;
#pragma omp target enter data map(to : grid[:N])
  return grid;
}

// `sum` adds up the copy of `a` that `loop` has written.
static double time_of(Loop *loop, Loop *sum, double expected) {
  Grid a = filled(5), b = filled(1), c = filled(2);
  loop(a, b, c);
  double start = now();
  for (int step = 0; step < STEPS; step++) loop(a, b, c);
  double time = (now() - start) / STEPS;
  CHECK(sum(a, b, c) == expected);
  return time;
}

#define TIMED(loop, expected) \
  static double loop##_device(void) { return time_of(loop##_on_device, sum_on_device, expected); } \
  static double loop##_host(void) { return time_of(loop##_on_host, sum_on_host, expected); }
TIMED(triad, 7 * N * N)
TIMED(stencil, 5 * N * N - (N - 2) * (N - 2))
TIMED(sum, 5 * N * N)

CASES(CASE(triad_device), CASE(triad_host), CASE(stencil_device), CASE(stencil_host), CASE(sum_device), CASE(sum_host))
