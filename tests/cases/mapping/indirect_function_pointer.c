// A host pointer to an indirect function calls the device version of it inside a region.
// CLANG: 18..
// BUILD: $CC -O1 -fopenmp-version=51 $SRC -o a
// MISTAKE: stale-device-read
#include "../check.h"

#pragma omp declare target
int base = 100;
#pragma omp end declare target
int plus(int x) { return base + x; }
int minus(int x) { return base - x; }
#pragma omp declare target to(plus, minus) indirect

static int on_device(int (*function)(int), int x) {
  int result = 0;
#pragma omp target map(from : result)
  result = ON_DEVICE ? function(x) : 0;
  return result;
}

int main(void) {
  require_device_with_own_memory();
  base = 500; // The device copy stays 100.
  CHECK(on_device(plus, 7) == 107);
  CHECK(on_device(minus, 7) == 93);
}
