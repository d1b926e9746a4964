// The device copy of a mapped object has the alignment of its type, also above 16 bytes.
// CLANG: 13..
#include "../check.h"
#include <stdint.h>

typedef struct { _Alignas(128) float lanes[32]; } Packet;

int main(void) {
  require_device_with_own_memory();
  enum { COUNT = 16 };
  Packet *packets[COUNT];
  for (int i = 0; i < COUNT; i++) {
    Packet *p = packets[i] = aligned_alloc(_Alignof(Packet), sizeof(Packet));
    uintptr_t address = 1;
#pragma omp target enter data map(alloc : p[0:1])
#pragma omp target map(alloc : p[0:1]) map(from : address)
    address = ON_DEVICE ? (uintptr_t)p : 1;
    CHECK(address != (uintptr_t)p);
    CHECK(address % _Alignof(Packet) == 0);
  }
  for (int i = 0; i < COUNT; i++) {
    Packet *p = packets[i];
#pragma omp target exit data map(delete : p[0:1])
    free(p);
  }
}
