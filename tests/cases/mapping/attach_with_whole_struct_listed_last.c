// A member pointer stays attached when its section is listed before the whole struct on one directive.
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

typedef struct { short *ids; int cursor; double weights[6]; } Table;

int main(void) {
  require_device_with_own_memory();
  short ids[8] = {0};
  Table table = {ids, 5, {1, 2, 3, 4, 5, 6}};
#pragma omp target enter data map(to : table.ids[0:8]) map(to : table)
#pragma omp target map(alloc : table)
  if (ON_DEVICE) {
    table.ids[table.cursor] = (short)table.weights[5];
    table.cursor = 7;
  }
  CHECK(ids[5] == 0 && table.cursor == 5);
#pragma omp target update from(ids[0:8])
#pragma omp target update from(table)
  CHECK(table.ids == ids);
  CHECK(ids[5] == 6 && table.cursor == 7);
}
