// An array of structs mapped through a member-wise mapper is no longer present once the region ends.
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

typedef struct { long in, untouched, out; } Cell;
#pragma omp declare mapper(Cell c) map(to : c.in) map(from : c.out)

int main(void) {
  require_device_with_own_memory();
  int dev = omp_get_default_device();
  Cell cells[12];
  for (int round = 1; round <= 2; round++) {
    for (int i = 0; i < 12; i++)
      cells[i] = (Cell){round * 100 + i, -1, -1};
#pragma omp target map(tofrom : cells[0:12])
    for (int i = 0; i < 12; i++) {
      cells[i].out = ON_DEVICE ? cells[i].in * 2 : 0;
      cells[i].in = 0;
    }
    for (int i = 0; i < 12; i++) {
      CHECK(cells[i].out == (round * 100 + i) * 2);
      CHECK(cells[i].in == round * 100 + i && cells[i].untouched == -1);
      CHECK(!omp_target_is_present(&cells[i].in, dev));
    }
  }
}
