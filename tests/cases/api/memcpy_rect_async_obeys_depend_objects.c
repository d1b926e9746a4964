// omp_target_memcpy_rect_async waits for its depend objects, and needs its shape arrays only during the call.
// CLANG: 16..
// BUILD: $CC -O1 $SRC -o a $PREFIX/lib/libomptarget.so
#include "../check.h"
#include <unistd.h>

int main(void) {
  require_device_with_own_memory();
  int host = omp_get_initial_device(), source[4][4] = {0}, result[2][2] = {0};
  int *block = omp_target_alloc(sizeof result, 0);
  omp_depend_t after_fill;
#pragma omp depobj(after_fill) depend(in : source)
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : source) shared(source)
    {
      usleep(50000);
      for (int i = 0; i < 16; i++) source[i / 4][i % 4] = i;
    }
    size_t volume[] = {2, 2}, to[] = {0, 0}, from[] = {1, 2}, shape[] = {4, 4};
    CHECK(omp_target_memcpy_rect_async(block, source, sizeof(int), 2, volume, to, from, volume, shape, 0, host,
                                       1, &after_fill) == 0);
    from[0] = from[1] = 0;
#pragma omp taskwait
  }
  CHECK(omp_target_memcpy(result, block, sizeof result, 0, 0, host, 0) == 0);
  CHECK(result[0][0] == 6 && result[0][1] == 7 && result[1][0] == 10 && result[1][1] == 11);
}
