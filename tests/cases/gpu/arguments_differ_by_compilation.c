// A region may use other variables when it is compiled for the GPU. One that passes more than its kernel takes runs,
// as on LLVM 22, with one warning. One that passes fewer is an error. Both name the line and the cause.
// From clang 18 on, each kernel has one more argument, for its launch environment.
// DEVICES: cuda virtual
// BUILD: $CC -O1 $SRC -o a
// RUN: warns ./a && says "line $(place more | tr -dc 0-9)" "passes $((3 + (RELEASE >= 18))) arguments and its kernel takes $((2 + (RELEASE >= 18)))," '#ifdef'
// RUN: warns ./a none && says "line $(place none | tr -dc 0-9)" "takes $((RELEASE >= 18)),"
// RUN: fatal ./a fewer && says "line $(place fewer | tr -dc 0-9)" "takes $((2 + (RELEASE >= 18)))," '#ifdef'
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

static void none(int step) {
#pragma omp target // none
  {
#if !IS_GPU_CODE
    if (!ON_DEVICE) exit(step);
#endif
  }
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
  if (argc == 1) more(3, 100), more(4, 100);
  else (strcmp(argv[1], "none") ? fewer : none)(2);
}
