// What a region sets applies to its own parallel regions, and not to the host task that launched it.
// CLANG: 9..
// RUN: OMP_NUM_THREADS=4 OMP_SCHEDULE=static,5 ./a
#include "launch_sites.h"

#pragma omp declare target
static int in_region(void) {
  omp_sched_t kind;
  int chunk, threads = 0, never = omp_get_num_teams() > 1;
  omp_get_schedule(&kind, &chunk);
  EXPECT(omp_get_max_threads() == 4 && chunk == 5);
  omp_set_schedule(omp_sched_dynamic, 7);
  omp_set_num_threads(1);
  omp_set_max_active_levels(2);
#pragma omp parallel if (never) num_threads(3)
  threads += omp_get_num_threads();
#pragma omp parallel
  threads += omp_get_num_threads();
  EXPECT(threads == 2 && omp_get_max_active_levels() == 2);
  // Older releases of libomp abort on tasks that follow nested parallel regions, in host code too.
#if __clang_major__ >= 19
#pragma omp parallel num_threads(2) reduction(+ : threads)
#pragma omp parallel num_threads(2) reduction(+ : threads)
  threads += omp_get_active_level() == 2;
  EXPECT(threads == 6);
#endif
  return 0;
}
#pragma omp end declare target

int main(void) {
  int levels = omp_get_max_active_levels();
  launch_from_everywhere();
  CHECK(omp_get_max_threads() == 4 && omp_get_max_active_levels() == levels);
}
