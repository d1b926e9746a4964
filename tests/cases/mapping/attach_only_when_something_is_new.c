// A pointer is attached only by a directive that newly maps the pointer or its pointee.
// CLANG: 22..
// MISTAKE: stale-device-read
#include "../check.h"
#include <stdint.h>

typedef struct { int *at; } Cursor;

static uintptr_t device_value(Cursor *cursor) {
  uintptr_t value = 1;
#pragma omp target map(alloc : cursor[0:1]) map(from : value)
  value = ON_DEVICE ? (uintptr_t)cursor->at : 1;
  return value;
}

int main(void) {
  require_device_with_own_memory();
  int old[4] = {0}, fresh[4] = {0};
  Cursor cursor = {NULL};
#pragma omp target enter data map(to : cursor, old)
  cursor.at = old;
#pragma omp target enter data map(to : cursor.at[0:4])
  CHECK(device_value(&cursor) == 0);
  cursor.at = fresh;
#pragma omp target enter data map(to : cursor.at[0:4])
  uintptr_t attached = device_value(&cursor);
  CHECK(attached > 1 && attached != (uintptr_t)fresh);
}
