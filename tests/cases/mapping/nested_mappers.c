// A mapper that maps an array of a type with its own mapper copies both levels, and keeps the host's pointers.
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

typedef struct { int length, *values; } Row;
typedef struct { int count; Row *rows; } Table;
#pragma omp declare mapper(Row row) map(row, row.values[0:row.length])
#pragma omp declare mapper(Table table) map(table, table.rows[0:table.count])

int main(void) {
  require_device_with_own_memory();
  static int values[3][8];
  Row *rows = malloc(3 * sizeof *rows);
  for (int r = 0; r < 3; r++) rows[r] = (Row){2 + r, values[r]};
  Table table = {3, rows};
#pragma omp target data map(tofrom : table)
  {
#pragma omp target
    for (int r = 0; r < table.count; r++)
      for (int i = 0; i < table.rows[r].length; i++) table.rows[r].values[i] += 10 * r + i + 1;
    CHECK(values[2][0] == 0);
  }
  CHECK(table.rows == rows && !omp_target_is_present(rows, 0) && !omp_target_is_present(&table, 0));
  for (int r = 0; r < 3; r++) {
    CHECK(rows[r].values == values[r] && !omp_target_is_present(values[r], 0));
    for (int i = 0; i < 8; i++) CHECK(values[r][i] == (i < 2 + r ? 10 * r + i + 1 : 0));
  }
}
