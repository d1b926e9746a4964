// After hundreds of removals in a row, the table has exactly what is left, and maps again where the others were.
#include "../check.h"

enum { ROWS = 1200, CELLS = 4 };
static int rows[ROWS][CELLS];

// Visits each row once, in no order.
static int row_at(int turn) { return turn * 497 % ROWS; }

static void remove_all_but_every(int step) {
  for (int turn = 0; turn < ROWS; turn++) {
    int row = row_at(turn), *cells = rows[row];
    cells[0] = -1;
#pragma omp target enter data map(to : cells[:CELLS])
#pragma omp target
    cells[0] = row;
  }
  for (int turn = 0; turn < ROWS; turn++) {
    int row = row_at(turn), *cells = rows[row];
#pragma omp target exit data map(from : cells[:CELLS]) if (row % step != 0)
  }
  for (int row = 0; row < ROWS; row++)
    CHECK(omp_target_is_present(&rows[row][1], 0) ? row % step == 0 : row % step != 0 && rows[row][0] == row);

  // One mapping takes the place of all the removed rows between two that are left.
  for (int row = 0; row < ROWS; row += step) {
    int *left = rows[row], *between = rows[row + 1], cells = (step - 1) * CELLS;
#pragma omp target map(between[:cells])
    between[cells - 1] = left[0] + between[0];
    CHECK(between[cells - 1] == 2 * row + 1 && !omp_target_is_present(between, 0));
  }
#pragma omp target exit data map(release : rows)
  for (int row = 0; row < ROWS; row++) CHECK(!omp_target_is_present(rows[row], 0));
}

int main(void) {
  require_device_with_own_memory();
  // Half of the rows go, and then nearly all.
  remove_all_but_every(2);
  remove_all_but_every(30);
}
