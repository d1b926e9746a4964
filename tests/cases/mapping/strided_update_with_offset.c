// A strided target update that starts past element zero moves exactly the elements it names.
// CLANG: 22..
// MISTAKE: stale-host-read
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  double line[32];
  for (int i = 0; i < 32; i++)
    line[i] = -1;
#pragma omp target data map(to : line)
  {
#pragma omp target map(alloc : line)
    for (int i = 0; ON_DEVICE && i < 32; i++)
      line[i] = i;
#pragma omp target update from(line[2:5:3])
  }
  for (int i = 0; i < 32; i++)
    CHECK(line[i] == (i >= 2 && i <= 14 && i % 3 == 2 ? i : -1));
}
