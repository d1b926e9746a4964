// An illegal map names the variable, its line, both ranges and the earlier mapping's line, or else suggests -g.
// CLANG: 13 14 15 16 19 22
// BUILD: $CC -O1 -g $SRC -o a && $CC -O1 $SRC -o bare
// RUN: fatal ./a && says samples "$(place later)" "$(place earlier)" $(cat out)
// RUN: fatal ./bare && says ' -g\b' $(cat out)
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  static int samples[100];
  printf("%p %p %p %p\n", samples, samples + 50, samples + 40, samples + 70);
  fflush(stdout);
#pragma omp target enter data map(to : samples[0:50]) // earlier
#pragma omp target enter data map(to : samples[40:30]) // later
}
