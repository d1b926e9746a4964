// The first `nowait` region works after a thread of the program's own has run teams and ended.
// CLANG: 14..
#include "../check.h"
#include <pthread.h>

static int sum;

static void *run_teams(void *unused) {
#pragma omp target teams distribute reduction(+ : sum) map(tofrom : sum) num_teams(1)
  for (int i = 0; i < 100; i++) sum++;
  return NULL;
}

int main(void) {
  require_device_with_own_memory();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run_teams, NULL) == 0 && pthread_join(thread, NULL) == 0);
#pragma omp target map(tofrom : sum) nowait
  sum++;
#pragma omp taskwait
  CHECK(sum == 101);
}
