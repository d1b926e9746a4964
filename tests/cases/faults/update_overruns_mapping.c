// An update that reaches beyond its mapping gets a warning, and of the two directions only the upload copies the
// mapped part. So it is with the copy at the end of a mapping.
// DEVICES: host cuda amdgpu
// BUILD: $CC -O1 -g $SRC -o a
// RUN: ends 0 0 3 ./a && says "$(place up): 'cells.*only the mapped part" "$(place down): .*nothing is copied"
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int cells[64] = {0};
#pragma omp target enter data map(to : cells[0:16])
  for (int i = 0; i < 64; i++) cells[i] = 1;
#pragma omp target update to(cells[8:40]) // up
  int sum = 0;
#pragma omp target map(alloc : cells[0:16]) map(sum)
  for (int i = 0; i < 16; i++) sum += cells[i], cells[i] = 5;
  CHECK(sum == 8);
#pragma omp target update from(cells[8:40]) // down
#pragma omp target exit data map(from : cells)
  for (int i = 0; i < 64; i++) CHECK(cells[i] == 1);
  CHECK(!omp_target_is_present(cells, 0));
}
