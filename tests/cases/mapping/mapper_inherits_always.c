// The always modifier on a clause applies to the maps of its mapper (OpenMP 6.0).
// CLANG: 13..
#include "../check.h"
#include <stdint.h>

typedef struct { int *levels; } Gauge;
#pragma omp declare mapper(Gauge g) map(g.levels, g.levels[0:4])

int main(void) {
  require_device_with_own_memory();
  int levels[4] = {1, 1, 1, 1};
  Gauge gauge = {levels};
#pragma omp target data map(to : gauge)
  {
    uintptr_t seen = 0;
    levels[0] = 30;
#pragma omp target map(always, tofrom : gauge) map(from : seen)
    {
      seen = (uintptr_t)gauge.levels;
      gauge.levels[1] = ON_DEVICE ? gauge.levels[0] + 3 : 0;
    }
    CHECK(seen != (uintptr_t)levels);
    CHECK(gauge.levels == levels);
    CHECK(levels[1] == 33);
  }
}
