// Inside use_device_addr a scalar, an array and a section stand for their device copies.
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int scalar = 1, array[4] = {0}, *heap = calloc(8, sizeof *heap), *a, *b, *c;
#pragma omp target data map(tofrom : scalar, array, heap[2:4])
  {
#pragma omp target data use_device_addr(scalar, array, heap[2:4])
    a = &scalar, b = &array[1], c = &heap[3];
    CHECK(a != &scalar && b != &array[1] && c != &heap[3]);
#pragma omp target is_device_ptr(a, b, c)
    *a += 10, *b = 20, *c = 30;
    CHECK(scalar == 1);
  }
  CHECK(scalar == 11 && array[1] == 20 && heap[3] == 30);
}
