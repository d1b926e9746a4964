// gdb stops at a breakpoint in device code, shows its variables, and traces back to main.
// NEEDS: gdb gdb
// BUILD: $CC -O0 -g $SRC -o a
// RUN: gdb -nx -batch -ex 'break device_step' -ex run -ex backtrace -ex continue ./a > err 2>&1
// RUN: says '^#0 .*device_step \(value=41\)' '^#[0-9]+ .*__omp_offloading_' '^#[0-9]+ .* main \(' 'exited normally'
// SECONDS: 60
#include "../check.h"

#pragma omp declare target
int device_step(int value) { return value + ON_DEVICE; }
#pragma omp end declare target

int main(void) {
  int value = 41;
#pragma omp target map(tofrom : value)
  value = device_step(value);
  CHECK(value == 42);
}
