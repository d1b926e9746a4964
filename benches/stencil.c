// A five-point stencil, for timing the checker. `stencil` prints the side at which a kernel takes 10 ms here,
// and `stencil FORM SIDE` runs 200 steps and prints a checksum.
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 200 };

static void step(const double *from, double *to, long side) {
#pragma omp target teams distribute parallel for map(to : from[0:side * side]) map(to[0:side * side])
  for (long row = 1; row < side - 1; row++)
    for (long at = row * side + 1; at < (row + 1) * side - 1; at++)
      to[at] = 0.25 * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
}

static double sum(const double *grid, long cells) {
  double total = 0;
  for (long at = 0; at < cells; at++) total += grid[at];
  return total;
}

// Gives the fastest step's time through `fastest`.
static double solve(const char *form, long side, int steps, double *fastest) {
  long cells = side * side;
  double *grid = malloc(cells * sizeof *grid), *next = malloc(cells * sizeof *next), checksum = 0;
  for (long at = 0; at < cells; at++) grid[at] = next[at] = at % 97;
#pragma omp target data map(grid[0:cells], next[0:cells]) if (strcmp(form, "remapped"))
  for (int done = 1; done <= steps; done++) {
    double start = omp_get_wtime(), *written = next;
    step(grid, next, side);
    *fastest = fmin(*fastest, omp_get_wtime() - start);
    next = grid, grid = written;
    if (strcmp(form, "monitored")) continue;
    for (long at = 0; at < side; at++) grid[at] = done;
#pragma omp target update to(grid[0:side])
    if (done % 10) continue;
#pragma omp target update from(grid[0:cells])
    checksum += sum(grid, cells);
  }
  checksum += sum(grid, cells);
  free(grid), free(next);
  return checksum;
}

int main(int count, char **words) {
  double side = 2000, fastest = INFINITY;
  if (count == 3) return printf("%.17g\n", solve(words[1], atol(words[2]), STEPS, &fastest)) < 0;
  for (int round = 0; round < 3; round++, fastest = INFINITY) {
    solve("resident", side, 20, &fastest);
    side *= sqrt(0.010 / fastest);
  }
  printf("%.0f\n", side);
}
