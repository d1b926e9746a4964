// Pointers and references captured by a lambda refer to the device copies inside a region.
// CLANG: 13..
#include "../check.h"

template <typename Body> static void for_each_index(int count, Body body) {
#pragma omp target
  for (int i = 0; ON_DEVICE && i < count; i++)
    body(i);
}

int main() {
  require_device_with_own_memory();
  int *squares = new int[10]();
  int calls = 0;
#pragma omp target data map(tofrom : squares[0:10], calls)
  {
    for_each_index(10, [squares, &calls](int i) {
      squares[i] = i * i;
      calls++;
    });
    CHECK(squares[9] == 0 && calls == 0);
  }
  CHECK(calls == 10);
  for (int i = 0; i < 10; i++)
    CHECK(squares[i] == i * i);
  delete[] squares;
}
