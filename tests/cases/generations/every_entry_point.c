// The entry points that differ between releases: with and without `teams` and `nowait`, and the data calls.
// libomp 12 to 18 can abort on deferred constructs when they run on its hidden threads.
// RUN: LIBOMP_USE_HIDDEN_HELPER_TASK=0 ./a
#include "../check.h"

int main(void) {
  int values[8] = {0};
  long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7;
#pragma omp target enter data map(to : values) nowait
#pragma omp taskwait
#pragma omp target
  values[0] = a + 10 * (b + 10 * (c + 10 * (d + 10 * (e + 10 * (f + 10 * g)))));
#pragma omp target nowait
  values[1] = 11;
#pragma omp taskwait
#pragma omp target teams distribute nowait
  for (int i = 2; i < 6; i++) values[i] = i;
#pragma omp taskwait
  CHECK(values[0] == 0 && values[1] == 0 && values[5] == 0);

  values[6] = 66;
#pragma omp target update to(values[6 : 1]) nowait
#pragma omp taskwait
#pragma omp target teams num_teams(1)
  values[7] = values[6] + 1;
#pragma omp target exit data map(from : values) nowait
#pragma omp taskwait
  CHECK(values[0] == 7654321 && values[1] == 11 && values[2] == 2 && values[5] == 5 && values[7] == 67);
  CHECK(!omp_target_is_present(values, 0));
}
