// Teams regions launched again and again by the threads of a host parallel region run every iteration once.
// CLANG: 14..
// RUN: for i in $(seq 20); do OMP_NUM_THREADS=4 ./a || exit; done
// RUN: OMP_NUM_THREADS=4 LIBOMP_USE_HIDDEN_HELPER_TASK=0 ./a
// SECONDS: 90
#include "../check.h"

enum { LENGTH = 64, ROUNDS = 50 };

int main(void) {
  require_device_with_own_memory();
#pragma omp parallel
  {
    int counts[2][LENGTH] = {{0}};
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp target teams distribute num_teams(2) map(tofrom : counts)
      for (int half = 0; half < 2; half++) {
#pragma omp parallel for
        for (int i = 0; i < LENGTH; i++) counts[half][i]++;
      }
#pragma omp target teams distribute parallel for collapse(2) map(tofrom : counts) nowait
      for (int half = 0; half < 2; half++)
        for (int i = 0; i < LENGTH; i++) counts[half][i]++;
#pragma omp taskwait
    }
    for (int half = 0; half < 2; half++)
      for (int i = 0; i < LENGTH; i++) CHECK(counts[half][i] == 2 * ROUNDS);
  }
  return 0;
}
