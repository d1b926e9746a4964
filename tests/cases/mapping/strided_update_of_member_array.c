// A strided update of an array inside a structure moves its elements and no other member.
// CLANG: 22..
// MISTAKE: stale-host-read
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  struct { long before; double values[12]; long after; } record = {0};
#pragma omp target data map(to : record)
  {
#pragma omp target
    {
      record.before = record.after = 1;
      for (int i = 0; i < 12; i++) record.values[i] = 1;
    }
#pragma omp target update from(record.values[1:4:3])
  }
  CHECK(record.before == 0 && record.after == 0);
  for (int i = 0; i < 12; i++) CHECK(record.values[i] == (i % 3 == 1));
}
