// A target construct on omp_invalid_device ends the program, also when offloading is not mandatory (OpenMP 5.2).
// CLANG: 13..
// RUN: ! ./a > log && grep -q before log && ! grep -q after log
// RUN: ! OMP_TARGET_OFFLOAD=DEFAULT ./a > log && grep -q before log && ! grep -q after log
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  volatile int invalid = -2; // LLVM's value for omp_invalid_device.
  int ran = 0;
  puts("before");
  fflush(stdout);
#pragma omp target device(invalid) map(tofrom : ran)
  ran = 1;
  printf("after %d\n", ran);
}
