// Prints the time of one step of a five-point stencil, in nanoseconds.
#include "bench.h"
#include <math.h>

enum { N = 2048, STEPS = 10 };
static double a[N][N], b[N][N];

static double stencil(void) {
  double best = INFINITY;
  for (int j = 0; j < N; j++)
    for (int i = 0; i < N; i++) b[j][i] = i + j;
#pragma omp target data map(a) map(to : b)
  for (int step = 0; step < STEPS; step++) {
    double start = now();
#pragma omp target teams distribute parallel for collapse(2)
    for (int j = 1; j < N - 1; j++)
      for (int i = 1; i < N - 1; i++) a[j][i] = b[j][i - 1] + b[j][i + 1] + b[j - 1][i] + b[j + 1][i];
    double time = now() - start;
    if (time < best) best = time;
  }
  for (int j = 1; j < N - 1; j++)
    for (int i = 1; i < N - 1; i++) CHECK(a[j][i] == 4 * (i + j));
  return best;
}

CASES(CASE(stencil))
