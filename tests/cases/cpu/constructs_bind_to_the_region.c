// Each construct and routine that binds to a team, a thread or a task finds the region's own, wherever it is launched.
// CLANG: 8..
// RUN: OMP_NUM_THREADS=4 ./a
// RUN: OMP_NUM_THREADS=1 ./a
// RUN: OMP_NUM_THREADS=4 LIBOMP_USE_HIDDEN_HELPER_TASK=0 ./a
#include "launch_sites.h"

#pragma omp declare target
enum { N = 40 };

static int routines(void) {
  EXPECT(omp_get_thread_num() == 0 && omp_get_num_threads() == 1);
  EXPECT(omp_get_level() == 0 && omp_get_active_level() == 0 && !omp_in_parallel() && !omp_in_final());
  EXPECT(omp_get_ancestor_thread_num(0) == 0 && omp_get_ancestor_thread_num(1) == -1);
  EXPECT(omp_get_team_size(0) == 1 && omp_get_team_size(1) == -1);
  EXPECT(omp_get_team_num() == 0 && omp_get_num_teams() == 1);
  return 0;
}

// Each adds 1 to every element, if all of the calling team takes part.
static void worksharing(int *counts) {
#pragma omp for schedule(static, 3)
  for (int i = 0; i < N; i++) counts[i]++;
#pragma omp for schedule(dynamic)
  for (int i = 0; i < N; i++) counts[i]++;
#pragma omp for ordered schedule(guided)
  for (int i = 0; i < N; i++) {
#pragma omp ordered
    counts[i]++;
  }
#pragma omp sections
  {
#pragma omp section
    for (int i = 0; i < N / 2; i++) counts[i]++;
#pragma omp section
    for (int i = N / 2; i < N; i++) counts[i]++;
  }
#pragma omp single
  for (int i = 0; i < N; i++) counts[i]++;
#pragma omp master
  for (int i = 0; i < N; i++) counts[i]++;
#pragma omp barrier
#pragma omp single
#pragma omp taskloop
  for (int i = 0; i < N; i++) counts[i]++;
}

static int in_region(void) {
  int line = routines(), counts[N] = {0}, threads = 0, levels = 0, tasks = 0;
  if (line) return line;
  worksharing(counts);
#pragma omp parallel num_threads(2) reduction(+ : levels)
  {
    worksharing(counts);
    levels += omp_get_level() == 1 && omp_in_parallel() == (omp_get_num_threads() > 1) &&
              omp_get_team_size(1) == omp_get_num_threads();
#pragma omp master
    threads = omp_get_num_threads();
#pragma omp task shared(tasks)
    if (omp_get_level() == 1) {
#pragma omp atomic
      tasks++;
    }
  }
  for (int i = 0; i < N; i++) EXPECT(counts[i] == 14);
  // libomp 8 has a separate switch for nested parallel regions.
  EXPECT(levels == threads && tasks == threads && (threads == 2 || __clang_major__ == 8));
  return routines();
}
#pragma omp end declare target

int main(void) { launch_from_everywhere(); }
