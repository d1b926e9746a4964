// `present` asks that a structure be mapped, and not what its mapper reaches through a pointer.
// BUILD: $CC -O1 -fopenmp-version=51 $SRC -o a
#include "../check.h"

typedef struct { int length, *cells; } Row;
#pragma omp declare mapper(deep : Row r) map(r, r.cells[0 : r.length])

int main(void) {
  require_device_with_own_memory();
  int cells[4] = {1, 2, 3, 4}, last = 0;
  Row row = {4, cells};
#pragma omp target enter data map(to : row)
#pragma omp target map(present, mapper(deep), to : row) map(from : last)
  last = row.cells[3];
  CHECK(last == 4);
#pragma omp target exit data map(release : row)
}
