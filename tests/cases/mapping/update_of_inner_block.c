// A target update of a rectangle inside a matrix moves that rectangle only.
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  short grid[7][9] = {{0}};
#pragma omp target data map(to : grid)
  {
#pragma omp target map(alloc : grid)
    for (int r = 0; r < 7; r++)
      for (int c = 0; ON_DEVICE && c < 9; c++)
        grid[r][c] = 10 * r + c + 1;
#pragma omp target update from(grid[2:3][4:4])
  }
  for (int r = 0; r < 7; r++)
    for (int c = 0; c < 9; c++)
      CHECK(grid[r][c] == (r >= 2 && r < 5 && c >= 4 && c < 8 ? 10 * r + c + 1 : 0));
}
