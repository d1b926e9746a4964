// A strided update copies exactly what it names, or stops with the way round.
// CLANG: 19 22
// BUILD: $CC -O1 -g $SRC -o a && $CC -O1 $SRC -o bare
// RUN: silent ./bare constant_column 1
// RUN: [ $RELEASE = 19 ] || { silent ./a short_rows 1 && silent ./bare short_rows 2; }
// RUN: [ $RELEASE = 19 ] || { fatal ./bare short_rows 1 && says 'two readings: compile with -g'; }
// RUN: fatal ./a lost_step 2 && says "$(place LOST): .*line\[0:8:n\].* passes it as contiguous"
// RUN: fatal ./a variable_step 2 && says 'variable step in an outer dimension'
#include "../check.h"
#include <string.h>

static short grid[6][16], line[16];
static int cube[4][3][2];

static void short_rows(int n) {
#pragma omp target update from(grid[2 : 3][0 : n : 2])
  for (int i = 0; i < 6; i++)
    for (int j = 0; j < 16; j++) CHECK((grid[i][j] != 0) == (i >= 2 && i < 5 && j % 2 == 0 && j < 2 * n));
}

static void constant_column(void) {
#pragma omp target update from(cube[0 : 2 : 2][1 : 1][0 : 1])
  for (int i = 0; i < 24; i++) CHECK((cube[i / 6][i / 2 % 3][i % 2] != 0) == (i == 2 || i == 14));
}

int main(int argc, char **argv) {
  require_device_with_own_memory();
  memset(grid, 1, sizeof grid), memset(cube, 1, sizeof cube);
#pragma omp target enter data map(to : grid, line, cube)
  memset(grid, 0, sizeof grid), memset(cube, 0, sizeof cube);
  int n = atoi(argv[2]);
  if (!strcmp(argv[1], "short_rows")) {
    for (int length = 8; length >= n; length--) memset(grid, 0, sizeof grid), short_rows(length);
  } else if (!strcmp(argv[1], "constant_column")) {
    constant_column();
  } else if (!strcmp(argv[1], "lost_step")) {
#pragma omp target update from(line[0 : 8 : n]) // LOST
  } else {
#pragma omp target update from(grid[1 : 2 : n][0 : 4 : 2])
  }
}
