// The first `nowait` region works after regions of all shapes have made libomp start and put aside threads.
// CLANG: 12..
// RUN: OMP_NUM_THREADS=8 ./a
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int sum = 0;
  for (int teams = 8; teams > 0; teams--) {
#pragma omp target teams distribute parallel for num_teams(teams) reduction(+ : sum) map(tofrom : sum)
    for (int i = 0; i < 100; i++) sum++;
  }
  for (int round = 0; round < 20; round++) {
#pragma omp target teams distribute parallel for num_teams(2) reduction(+ : sum) map(tofrom : sum) nowait
    for (int i = 0; i < 100; i++) sum++;
#pragma omp taskwait
  }
  CHECK(sum == 2800);
}
