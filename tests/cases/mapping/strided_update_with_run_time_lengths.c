// Strided updates whose bounds are known only at run time move exactly the elements that they name.
// Clang 22 passes an outer dimension's step only in the text that -g adds, and drops a run-time step
// from a section of one dimension. Earlier releases drop a constant one there too.
// CLANG: 22..
// BUILD: $CC -O1 -g $SRC -o a
// MISTAKE: lost-host-write
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  volatile int rows = 3, columns = 2, step = 3, none = 0;
  int grid[6][8], line[16];
  for (int i = 0; i < 48; i++) grid[i / 8][i % 8] = line[i % 16] = 0;
#pragma omp target data map(tofrom : grid, line)
  {
    for (int i = 0; i < 48; i++) grid[i / 8][i % 8] = line[i % 16] = 1;
#pragma omp target update to(grid[1:rows:2][2:columns:step])
#pragma omp target update to(line[1:rows:3])
#pragma omp target update to(line[0:none:2])
  }
  for (int r = 0; r < 6; r++)
    for (int c = 0; c < 8; c++) CHECK(grid[r][c] == (r % 2 == 1 && (c == 2 || c == 5)));
  for (int i = 0; i < 16; i++) CHECK(line[i] == (i == 1 || i == 4 || i == 7));
}
