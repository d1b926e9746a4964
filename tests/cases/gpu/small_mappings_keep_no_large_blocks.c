// 600 live mappings of 8 bytes do not fill a GPU of 64 MiB, although each was made beside 128 KiB that is gone again:
// by a data directive, or by a region from which a data directive took it over.
// CLANG: 19
// BUILD: $CC -O2 $SRC -o a
// SIMULATED: for how in directive region; do SIM_MEMORY=$((64 << 20)) SIM_DELAY=0 quiet ./a $how || exit; done
#include "gpu.h"

enum { STEPS = 600 };
static int results[STEPS][16];
static char a[32768], b[32768], c[32768], d[32768];

int main(int argc, char **argv) {
  require_device_with_own_memory();
  volatile int *released = pinned(sizeof *released);
  for (int step = 0; step < STEPS; step++) {
    int *result = results[step];
    *result = step;
    if (!strcmp(argv[1], "directive")) {
#pragma omp target enter data map(to : result[0:2], a, b, c, d)
#pragma omp target exit data map(delete : a, b, c, d)
      continue;
    }
#pragma omp target nowait map(to : result[0:2], a, b, c, d) is_device_ptr(released)
    while (*released <= step) {}
    while (!omp_target_is_present(result, 0)) usleep(10);
#pragma omp target enter data map(alloc : result[0:2])
    *released = step + 1;
#pragma omp taskwait
  }
  for (int step = 0; step < STEPS; step++) {
    int *result = results[step];
    *result = -1;
#pragma omp target exit data map(from : result[0:2])
    CHECK(*result == step);
  }
}
