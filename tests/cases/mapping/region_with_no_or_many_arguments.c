// Regions launch correctly with no arguments at all and with more than eighty.
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

#define TEN(F, t) F(t##0) F(t##1) F(t##2) F(t##3) F(t##4) F(t##5) F(t##6) F(t##7) F(t##8) F(t##9)
#define FORTY(F) TEN(F, 1) TEN(F, 2) TEN(F, 3) TEN(F, 4)
#define DECLARE(n) double scalar##n = n + 0.5; int array##n[2] = {n, 0};
#define COMPUTE(n) array##n[1] = array##n[0] + (int)(2 * scalar##n) + launches;
#define VERIFY(n) CHECK(array##n[1] == 3 * n + 2);
#pragma omp declare target
int launches;
#pragma omp end declare target

int main(void) {
  require_device_with_own_memory();
#pragma omp target
  launches += ON_DEVICE;
  CHECK(launches == 0);
  FORTY(DECLARE)
  int on_device = 0;
#pragma omp target map(from : on_device)
  {
    on_device = ON_DEVICE;
    FORTY(COMPUTE)
  }
  CHECK(on_device);
  FORTY(VERIFY)
}
