// A buffer that many structures point to crosses once in each direction, for every kind of construct.
// DEVICES: host cuda amdgpu
// CLANG: 19 22
// BUILD: $CC -O2 $SRC -o a
// RUN: for cells in 2 200; do LIBOMPTARGET_INFO=32 quiet ./a $cells && [ "$(grep 'Size=4000,' err | cut -d' ' -f8 | xargs)" = 'host device host device host device host device' ] || exit; done
#include "../check.h"

enum { WORDS = 500 };
typedef struct { double *table, value; } Cell;
#pragma omp declare mapper(Cell c) map(c, c.table[0 : WORDS])

int main(int argc, char **argv) {
  require_device_with_own_memory();
  int count = atoi(argv[1]);
  double *pool = calloc(3 * WORDS, sizeof *pool), *table = pool + WORDS;
  Cell *cells = malloc(count * sizeof *cells);
  for (int i = 0; i < count; i++) cells[i] = (Cell){table, 0};
  // The second finds its blocks in the cache.
  for (int round = 1; round <= 2; round++) {
    table[5] = round;
#pragma omp target map(tofrom : cells[0 : count])
    for (int i = 0; i < count; i++) cells[i].value = cells[i].table[5]++;
    CHECK(cells[count - 1].value == round + count - 1 && table[5] == round + count);
  }
#pragma omp target enter data map(to : cells[0 : count])
#pragma omp target exit data map(from : cells[0 : count])
  // Here the buffer is only a part of its mapping.
#pragma omp target data map(alloc : pool[0 : 3 * WORDS])
#pragma omp target data map(alloc : cells[0 : count])
  {
#pragma omp target update to(cells[0 : count])
#pragma omp target update from(cells[0 : count])
  }
}
