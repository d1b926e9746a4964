// An update that reaches beyond its mapping gets a warning, and only the mapped part is copied.
// DEVICES: host cuda amdgpu
// BUILD: $CC -O1 -g $SRC -o a
// RUN: warns ./a && says cells "$(place here)"
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int cells[64] = {0};
#pragma omp target data map(alloc : cells[0:16])
  {
#pragma omp target map(alloc : cells[0:16])
    for (int i = 0; i < 16; i++) cells[i] = 1;
#pragma omp target update from(cells[8:40]) // here
  }
  for (int i = 0; i < 64; i++) CHECK(cells[i] == (i >= 8 && i < 16));
}
