// Whole solvers, whose kernels are short enough for the runtime to matter. Nanoseconds per step.
// Their loops are serial, so that the figure is not libomp's cost of starting threads.
#include "bench.h"
#include <math.h>

// The five kernels of the STREAM benchmark, on arrays that stay on the device.
static double stream(int n, int steps) {
  const double scalar = 0.4;
  double *a = malloc(n * 8), *b = malloc(n * 8), *c = malloc(n * 8), dot = 0, x = 0.1, y = 0.2, z = 0;
  for (int i = 0; i < n; i++) a[i] = x, b[i] = y, c[i] = z;
  double start = now();
#pragma omp target data map(a[:n], b[:n], c[:n])
  for (int step = 0; step < steps; step++) {
#pragma omp target
    for (int i = 0; i < n; i++) c[i] = a[i];
#pragma omp target
    for (int i = 0; i < n; i++) b[i] = scalar * c[i];
#pragma omp target
    for (int i = 0; i < n; i++) c[i] = a[i] + b[i];
#pragma omp target
    for (int i = 0; i < n; i++) a[i] = b[i] + scalar * c[i];
    dot = 0;
#pragma omp target simd reduction(+ : dot) map(dot)
    for (int i = 0; i < n; i++) dot += a[i] * b[i];
  }
  double each = (now() - start) / steps;
  for (int step = 0; step < steps; step++) z = x, y = scalar * z, z = x + y, x = y + scalar * z;
  CHECK(fabs(a[n - 1] / x - 1) < 1e-9 && fabs(dot / (n * x * y) - 1) < 1e-9);
  return each;
}

// Jacobi's method for a plate with one hot edge. Each step renews that edge and fetches the change.
static double stencil(int n, int steps) {
  double *old = calloc(n * n, 8), *new = calloc(n * n, 8), change = 0, first = 0;
  for (int j = 0; j < n; j++) old[j] = new[j] = 1;
  double start = now();
#pragma omp target data map(old[:n * n], new[:n * n])
  for (int step = 0; step < steps; step++) {
    double *from = step % 2 ? new : old, *to = step % 2 ? old : new;
#pragma omp target update to(from[:n])
#pragma omp target
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        to[i * n + j] = (from[(i - 1) * n + j] + from[(i + 1) * n + j] + from[i * n + j - 1] + from[i * n + j + 1]) / 4;
    change = 0;
#pragma omp target simd reduction(+ : change) map(change)
    for (int i = 0; i < n * n; i++) change += to[i] - from[i];
    if (step == 0) first = change;
  }
  double each = (now() - start) / steps;
  CHECK(first == (n - 2) / 4.0 && change < first / 10 && old[n + n / 2] > 0.8);
  return each;
}

static double stream_1k(void) { return stream(1 << 10, 5000); }
static double stream_1m(void) { return stream(1 << 20, 50); }
static double stencil_32(void) { return stencil(32, 10000); }
static double stencil_256(void) { return stencil(256, 1000); }

CASES(CASE(stream_1k), CASE(stream_1m), CASE(stencil_32), CASE(stencil_256))
