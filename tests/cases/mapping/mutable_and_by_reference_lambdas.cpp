// Lambdas that are mutable or capture by reference work on device data, and still work on the host afterwards.
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

template <typename Body> static int twice_on_device(Body &body) {
  int result = 0;
#pragma omp target map(from : result)
  body(), result = body();
  return result;
}

int main() {
  require_device_with_own_memory();
  int total = 0, cells[2] = {0};
  auto by_reference = [&] { return total += ++cells[1]; };
  auto counting = [calls = 10, cell = &cells[0]]() mutable { return *cell = ++calls; };
#pragma omp target data map(tofrom : total, cells[0:2])
  {
    CHECK(twice_on_device(by_reference) == 3);
    CHECK(twice_on_device(counting) == 12);
    CHECK(total == 0 && cells[0] == 0 && cells[1] == 0);
  }
  CHECK(total == 3 && cells[0] == 12 && cells[1] == 2);
  CHECK(by_reference() == 6 && total == 6 && cells[1] == 3);
  cells[0] = 0;
  int last = counting();
  CHECK(cells[0] == last);
}
