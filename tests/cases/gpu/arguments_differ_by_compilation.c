// A region may use other variables when it is compiled for the GPU. One that passes more than its kernel takes runs,
// as on LLVM 22, with one warning. One that passes fewer is an error. Both name the line and the cause.
// CLANG: 19 22
// DEVICES: cuda virtual
// BUILD: $CC -O1 $SRC -o a
// RUN: warns ./a && says "line $(place more | tr -dc 0-9)" 'passes 4 arguments and its kernel takes 3' '#ifdef'
// RUN: fatal ./a fewer && says "line $(place fewer | tr -dc 0-9)" 'passes 2 arguments and its kernel takes 3' '#ifdef'
#include "gpu.h"

static void more(int step, int host_step) {
  int sum = 0;
#pragma omp target map(sum) // more
  {
    sum += ON_DEVICE * step;
#if !IS_GPU_CODE
    if (!ON_DEVICE) sum += host_step;
#endif
  }
  CHECK(sum == step);
}

static void fewer(int step) {
  int sum = 0;
#pragma omp target map(sum) // fewer
  {
    sum += 1;
#if IS_GPU_CODE
    sum += step;
#endif
  }
}

int main(int argc, char **argv) {
  if (argc > 1) fewer(2);
  else more(3, 100), more(4, 100);
}
