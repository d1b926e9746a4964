// Separate to and from clauses on one list item copy both ways, in either order (OpenMP 6.0).
// CLANG: 13..
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int *data = malloc(16 * sizeof *data);
  for (int i = 0; i < 16; i++)
    data[i] = 1000 + i;
#pragma omp target map(to : data[0:16]) map(from : data[0:16])
  for (int i = 0; i < 16; i++)
    data[i] += ON_DEVICE;
  for (int i = 0; i < 16; i++) {
    CHECK(data[i] == 1001 + i);
    data[i] = 2000 + i;
  }
#pragma omp target map(from : data[0:16]) map(to : data[0:16])
  for (int i = 0; i < 16; i++)
    data[i] += ON_DEVICE;
  for (int i = 0; i < 16; i++)
    CHECK(data[i] == 2001 + i);
  CHECK(!omp_target_is_present(data, omp_get_default_device()));
}
