// A fatal error stops a debugger with the caller on the stack. The program's output and the summary come first.
// CLANG: 22
// NEEDS: gdb gdb
// BUILD: $CC -g -fopenmp-version=51 $SRC -o a
// RUN: LIBOMPTARGET_SUMMARY=1 fatal ./a && says 'kernels: 1;' && grep before out && tail -1 err | grep '^omptarget fatal error'
// RUN: gdb -q -batch -ex run -ex backtrace ./a > err 2>&1; says SIGABRT "in main .*$(place ABSENT)"
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int absent = 0;
  printf("before");
#pragma omp target update to(present : absent) // ABSENT
}
