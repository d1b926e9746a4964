// omp_target_memcpy_rect moves exactly its block between any two of the host and two devices.
// CLANG: 13..
// GPUS: 2
#include "../check.h"
#include <string.h>

int main(void) {
  require_device_with_own_memory();
  const int host = omp_get_initial_device(), devices[] = {host, 0, 1};
  const size_t volume[] = {2, 3, 2}, from[] = {1, 0, 3}, to[] = {0, 2, 1};
  const size_t source_shape[] = {3, 4, 5}, destination_shape[] = {4, 5, 6};
  CHECK(omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 0, host) >= 3);
  for (int pair = 0; pair < 9; pair++) {
    int s = devices[pair / 3], d = devices[pair % 3];
    short source[3][4][5], destination[4][5][6] = {0};
    for (int i = 0; i < 60; i++) source[i / 20][i / 5 % 4][i % 5] = i + 1;
    void *there = omp_target_alloc(sizeof source, s), *here = omp_target_alloc(sizeof destination, d);
    CHECK(omp_target_memcpy(there, source, sizeof source, 0, 0, s, host) == 0);
    CHECK(omp_target_memcpy(here, destination, sizeof destination, 0, 0, d, host) == 0);
    CHECK(omp_target_memcpy_rect(here, there, sizeof(short), 3, volume, to, from, destination_shape,
                                 source_shape, d, s) == 0);
    CHECK(omp_target_memcpy(destination, here, sizeof destination, 0, 0, host, d) == 0);
    for (int i = 0; i < 120; i++) {
      int x = i / 30, y = i / 6 % 5, z = i % 6, inside = x < 2 && y >= 2 && z >= 1 && z < 3;
      CHECK(destination[x][y][z] == (inside ? source[x + 1][y - 2][z + 2] : 0));
    }
    omp_target_free(there, s);
    omp_target_free(here, d);
  }
}
