// A present modifier on absent data ends the program with the variable and the line.
// BUILD: $CC -O1 -g -fopenmp-version=51 $SRC -o a
// RUN: fatal ./a && says absent_array present "$(place here)"
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int absent_array[4] = {0};
#pragma omp target update to(present : absent_array) // here
}
