// Each thread of a host parallel region can launch a teams region with a reduction, and gets its own sum.
// RUN: OMP_NUM_THREADS=2 ./a
// RUN: OMP_NUM_THREADS=1 ./a
// SECONDS: 10
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  enum { ROWS = 6, COLUMNS = 40 };
  long sums[ROWS];
#pragma omp parallel for
  for (int row = 0; row < ROWS; row++) {
    long sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : sum)
    for (int column = 0; column < COLUMNS; column++) sum += row + column;
    sums[row] = sum;
  }
  for (int row = 0; row < ROWS; row++) CHECK(sums[row] == row * COLUMNS + COLUMNS * (COLUMNS - 1) / 2);
  return 0;
}
