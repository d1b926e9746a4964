// perf attributes the time spent in a region to the device function by name.
// Unoptimised, because clang 14 otherwise calls a private copy of the function that has no symbol.
// NEEDS: perf linux-perf
// BUILD: $CC -O0 $SRC -o a
// RUN: HOME=$PWD perf record -q -e cpu-clock -o perf.data ./a
// RUN: HOME=$PWD perf report -i perf.data --stdio --sort symbol > err 2>&1 && says '^ +[2-9][0-9]\.[0-9]+%.* device_spin|100\.00%.* device_spin'
// SECONDS: 60
#include "../check.h"

#pragma omp declare target
__attribute__((noinline)) void device_spin(void) {
  for (volatile long i = 0; i < 400000000; i++) {}
}
#pragma omp end declare target

int main(void) {
  int on_device = 0;
#pragma omp target map(from : on_device)
  device_spin(), on_device = ON_DEVICE;
  CHECK(on_device);
}
