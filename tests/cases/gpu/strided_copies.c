// Sections of one to four dimensions move exactly their elements, and a large one takes a few driver calls.
// They go row by row if the driver refuses their pitch, as CUDA's may within a device.
// HSA's strided copy wants multiples of 4 bytes, so the count for odd sizes holds only on CUDA.
// DEVICES: cuda amdgpu virtual
// BUILD: $CC -O1 $SRC -o a
// RUN: quiet ./a
// SIMULATED: record ./a && at_most 40 update && { [ $DEVICE != cuda ] || at_most 40 face; }
// SIMULATED: for ((call = 1; call <= 6; call++)); do SIM_FAIL=$(by_gpu cuMemcpy2DAsync hsa_amd_memory_async_copy_rect):$call:1 quiet ./a || exit; done
// SIMULATED: for ((call = 1; call <= 3; call++)); do SIM_FAIL=cuMemcpy3DAsync:$call:1 quiet ./a || exit; done
#include "gpu.h"

enum { RANK = 4, BYTES = 6 * 7 * 40 * 129 };

// Uploads a block, copies it within the device, and downloads it, each time to another place in an array.
static void move_block(int rank, const size_t *volume, const char *name) {
  static unsigned char source[BYTES], result[BYTES];
  const size_t *shape = (size_t[]){6, 7, 40, 129} + RANK - rank;
  const size_t zeros[RANK] = {0}, ones[] = {1, 1, 1, 1}, twos[] = {2, 2, 2, 2};
  const int host = omp_get_initial_device();
  unsigned char *first = omp_target_alloc(BYTES, 0), *second = omp_target_alloc(BYTES, 0);
  for (int i = 0; i < BYTES; i++) source[i] = 1 + i % 251, result[i] = 0;
  section(name);
  CHECK(omp_target_memcpy_rect(first, source, 1, rank, volume, twos, ones, shape, shape, 0, host) == 0);
  section("rest");
  CHECK(omp_target_memcpy_rect(second, first, 1, rank, volume, zeros, twos, volume, shape, 0, 0) == 0);
  CHECK(omp_target_memcpy_rect(result, second, 1, rank, volume, ones, zeros, shape, volume, host, 0) == 0);
  for (size_t i = 0; i < BYTES; i++) {
    size_t rest = i, inside = 1;
    for (int d = rank - 1; d >= 0; rest /= shape[d--]) inside &= rest % shape[d] - 1 < volume[d];
    CHECK(result[i] == (inside && rest == 0 ? source[i] : 0));
  }
  omp_target_free(first, 0);
  omp_target_free(second, 0);
}

static void update_block(void) {
  static float grid[300][100];
#pragma omp target data map(to : grid)
  {
    for (int i = 0; i < 30000; i++) grid[i / 100][i % 100] = i;
    section("update");
#pragma omp target update to(grid[10:280][5:3])
    section("rest");
#pragma omp target
    for (int i = 0; i < 30000; i++) grid[i / 100][i % 100] += ON_DEVICE;
#pragma omp target update from(grid[5:290][6:4])
  }
  for (int i = 0; i < 30000; i++) {
    int r = i / 100, c = i % 100, went_up = r >= 10 && r < 290 && c >= 5 && c < 8;
    CHECK(grid[r][c] == (r >= 5 && r < 295 && c >= 6 && c < 10 ? went_up * i + 1 : i));
  }
}

int main(void) {
  require_device_with_own_memory();
  move_block(1, (size_t[]){101}, "rest");
  move_block(2, (size_t[]){37, 1}, "rest");
  move_block(2, (size_t[]){3, 124}, "rest");
  move_block(4, (size_t[]){3, 2, 5, 7}, "rest");
  move_block(4, (size_t[]){4, 1, 38, 127}, "rest");
  move_block(3, (size_t[]){5, 38, 3}, "face");
  update_block();
}
