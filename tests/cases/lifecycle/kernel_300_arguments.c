// A kernel with 300 arguments, passed by value and mapped, receives each in its own place.
// DEVICES: host cuda amdgpu
#include "../check.h"

#define TEN(f, p) f(p##0) f(p##1) f(p##2) f(p##3) f(p##4) f(p##5) f(p##6) f(p##7) f(p##8) f(p##9)
#define FIFTY(f, p) TEN(f, p##0) TEN(f, p##1) TEN(f, p##2) TEN(f, p##3) TEN(f, p##4)
#define ALL(f) FIFTY(f, 1) FIFTY(f, 2) FIFTY(f, 3)

#define DECLARE(n) long scalar##n = n; long array##n[2] = {7 * n, 0};
#define COMPUTE(n) array##n[1] = array##n[0] * 1000 + scalar##n + omp_is_initial_device();
#define VERIFY(n) CHECK(array##n[1] == 7001L * n);

int main(void) {
  ALL(DECLARE)
#pragma omp target
  { ALL(COMPUTE) }
  ALL(VERIFY)
}
