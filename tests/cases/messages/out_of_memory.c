// Running out of device memory gives the size asked for and the size in use.
// BUILD: $CC -O1 -g $SRC -o a
// RUN: fatal ./a && says 'out of memory' '\b1125899906842624 bytes' '\b3(\.0)? MiB\)? in use' "$(place here)"
#include "../check.h"

int main(void) {
  CHECK(omp_target_alloc(3 << 20, 0));
  char *huge = malloc(1);
  size_t size = (size_t)1 << 50;
#pragma omp target map(alloc : huge[0:size]) // here
  huge[0] = 1;
}
