// A pointer between a section's base address and its end matches that mapping (OpenMP 5.1, 2.21.7.2).
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int *block = calloc(64, sizeof *block), *base = block, *between = block + 10, *inside = block + 22;
#pragma omp target data map(tofrom : block[20:8])
  {
#pragma omp target
    base[20] = 1, between[11] = 2, inside[0] = 3;
    CHECK(block[20] == 0 && block[21] == 0 && block[22] == 0);
  }
  CHECK(block[20] == 1 && block[21] == 2 && block[22] == 3);
}
