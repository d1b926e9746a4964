// The device copy of an array from `malloc` is aligned to 64 bytes, as it is with stock on a GPU. Kernels and libraries
// rely on that for wide loads. The copy of a part of a structure keeps the alignment of its members.
// CLANG: 13..
#include "../check.h"
#include <stdint.h>

enum { LINE = 64 };
typedef struct { char before[16]; int first[12]; _Alignas(LINE) int aligned[16]; } Record;

static void check_arrays(char *a, char *b, int size) {
  uintptr_t in_region = 1, in_data = 1;
#pragma omp target map(a[:size], b[:size]) map(from : in_region)
  in_region = ON_DEVICE ? (uintptr_t)a | (uintptr_t)b : 1;
#pragma omp target data map(a[:size], b[:size]) use_device_ptr(a, b)
  in_data = (uintptr_t)a | (uintptr_t)b;
  CHECK(in_region % LINE == 0 && in_data % LINE == 0);
}

int main(void) {
  require_device_with_own_memory();
  enum { LARGEST = 1 << 18 };
  static _Alignas(LINE) char a[LARGEST + LINE], b[LARGEST + LINE];
  for (int size = LINE; size <= LARGEST; size *= 8)
    for (int offset = 0; offset < LINE; offset += 16) check_arrays(a + offset, b + 16, size);

  Record record = {.aligned = {7}};
  uintptr_t member = 1;
#pragma omp target map(record.first, record.aligned) map(from : member)
  {
    volatile uintptr_t address = (uintptr_t)record.aligned;
    member = ON_DEVICE && record.aligned[0] == 7 ? address : 1;
  }
  CHECK(member % LINE == 0);
}
