// The present modifier ends the program when the data is mapped only by another item of the same directive.
// CLANG: 13..
// BUILD: $CC -O1 -fopenmp-version=51 $SRC -o a
// RUN: ./a mapped
// RUN: ! ./a > log && grep -q before log && ! grep -q after log
#include "../check.h"

typedef struct { int *cells; } View;
#pragma omp declare mapper(borrowed : View v) map(present, alloc : v.cells[0:8])

int main(int argc, char **argv) {
  require_device_with_own_memory();
  int cells[8] = {0};
  View view = {cells};
#pragma omp target enter data map(to : view.cells)
#pragma omp target enter data map(to : cells) if (argc > 1)
  puts("before");
  fflush(stdout);
#pragma omp target enter data map(to : view.cells[0:8]) map(mapper(borrowed), to : view)
  puts("after");
}
