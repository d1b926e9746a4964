// The delete map type reaches everything that a mapper names, whatever its count, and copies nothing back.
// CLANG: 13..
// MISTAKE: stale-host-read
#include "../check.h"

typedef struct { int length, *values; } Vector;
#pragma omp declare mapper(Vector vector) map(vector, vector.values[0:vector.length])

int main(void) {
  require_device_with_own_memory();
  static int values[3][4];
  Vector one = {4, values[2]}, many[2] = {{4, values[0]}, {4, values[1]}};
  for (int i = 0; i < 3; i++) {
#pragma omp target enter data map(to : one, many[0:2])
  }
#pragma omp target
  one.values[0] = 5;
  for (int i = 0; i < 3; i++) CHECK(omp_target_is_present(values[i], 0));
#pragma omp target exit data map(delete : one, many[0:2])
  CHECK(!omp_target_is_present(&one, 0) && !omp_target_is_present(many, 0));
  for (int i = 0; i < 3; i++) CHECK(!omp_target_is_present(values[i], 0) && values[i][0] == 0);
  CHECK(one.values == values[2] && many[1].values == values[1]);
}
