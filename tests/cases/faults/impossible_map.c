// A map too large to allocate ends the program (error exit or abort) with a message that names memory or allocation, not with a crash.
// DEVICES: host cuda amdgpu
// RUN: ./a > out 2> err; s=$?; echo "status $s: $(grep -m1 . err)"; [ "$(cat out)" = ready ] && ((s > 0 && s < 128 || s == 134)) && grep -qiE 'allocat|memory' err
#include "../check.h"

int main(void) {
  int device = 0;
#pragma omp target map(from : device)
  device = !omp_is_initial_device();
  CHECK(device);
  puts("ready");
  fflush(stdout);

  char *p = calloc(1, 16);
  size_t size = (size_t)1 << 60;
#pragma omp target map(to : p[0:size])
  p[0] = 1;
  puts("went on");
}
