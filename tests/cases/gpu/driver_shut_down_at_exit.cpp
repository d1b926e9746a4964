// A driver that has shut down before the program's device destructors and libraries go is no error.
// For AMD, clang 14 does not make kernels of constructors.
// EXCEPT: amdgpu:14
// BUILD: $CXX -O1 $SRC -o a
// RUN: ends 42 0 0 ./a && [ ! -s err ]
// SIMULATED: SIM_SHUT_DOWN=0 ends 42 0 0 ./a && [ ! -s err ]
#include "gpu.h"

#pragma omp declare target
struct Counter {
  volatile int value;
  Counter() : value(ON_DEVICE) {}
  ~Counter() { value = -1; }
};
Counter counter;
#pragma omp end declare target

int main() {
  static int left_mapped[1 << 18];
  int seen = 0;
#pragma omp target enter data map(to : left_mapped)
#pragma omp target map(from : seen)
  seen = 2 * counter.value + left_mapped[5];
  CHECK(seen == 2);
  return 42;
}
