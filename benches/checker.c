// Programs whose kernels are short, for timing the checker. `checker FORM` prints a checksum.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LAUNCHES = 20000, ROWS = 40000, CELLS = 100 };

static double *ones(void) {
  double *row = malloc(CELLS * sizeof *row);
  for (int at = 0; at < CELLS; at++) row[at] = 1;
  return row;
}

static double launches(int has_sum) {
  double *x = ones(), *y = ones(), sum = 0;
#pragma omp target data map(to : x[0:CELLS]) map(y[0:CELLS])
  for (int step = 0; step < LAUNCHES; step++) {
    if (has_sum) {
#pragma omp target map(sum)
      for (int at = 0; at < CELLS; at++) sum += x[at] * y[at];
    } else {
#pragma omp target
      for (int at = 0; at < CELLS; at++) y[at] += x[at];
    }
  }
  return sum + y[0];
}

static double mappings(void) {
  double **rows = malloc(ROWS * sizeof *rows), sum = 0;
  for (int row = 0; row < ROWS; row++) rows[row] = ones();
#pragma omp target enter data map(to : rows[0:ROWS])
  for (int row = 0; row < ROWS; row++) {
#pragma omp target enter data map(to : rows[row][0:CELLS])
  }
  for (int step = 0; step < 10; step++) {
#pragma omp target teams distribute parallel for
    for (int row = 0; row < ROWS; row++)
      for (int at = 0; at < CELLS; at++) rows[row][at] += at;
  }
  for (int row = 0; row < ROWS; row++) {
#pragma omp target exit data map(from : rows[row][0:CELLS])
    sum += rows[row][CELLS - 1];
  }
#pragma omp target exit data map(delete : rows[0:ROWS])
  return sum;
}

int main(int count, char **words) {
  if (count != 2) return 2;
  printf("%.17g\n", !strcmp(words[1], "mappings") ? mappings() : launches(!strcmp(words[1], "sums")));
}
