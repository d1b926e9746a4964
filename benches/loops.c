// Three loops as they are written for a GPU, and the same loops under host OpenMP. loops.f90 has them in Fortran.
#include "bench.h"
#include <math.h>

enum { N = 200, ROUNDS = 20, STEPS = 100 };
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

static double time_of(Loop *loop, Grid a, Grid b, Grid c) {
  double start = now();
  for (int step = 0; step < STEPS; step++) loop(a, b, c);
  return now() - start;
}

// The device's best time as a percentage of the host's. They take turns, so that a slow spell hits both.
static double percentage(Loop *on_device, Loop *on_host, double expected_sum) {
  Grid a = filled(5), b = filled(1), c = filled(2);
  double device = INFINITY, host = INFINITY;
  for (int round = 0; round < ROUNDS; round++) {
    double time = time_of(on_device, a, b, c);
    if (time < device) device = time;
    time = time_of(on_host, a, b, c);
    if (time < host) host = time;
  }
  CHECK(sum_on_device(a, b, c) == expected_sum && sum_on_host(a, b, c) == expected_sum);
  return 100 * device / host;
}

static double triad(void) { return percentage(triad_on_device, triad_on_host, 7 * N * N); }
static double stencil(void) { return percentage(stencil_on_device, stencil_on_host, 5 * N * N - (N - 2) * (N - 2)); }
static double sum(void) { return percentage(sum_on_device, sum_on_host, 5 * N * N); }

CASES(CASE(triad), CASE(stencil), CASE(sum))
