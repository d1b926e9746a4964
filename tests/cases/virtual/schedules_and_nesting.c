// The device runtime's loops, reductions and locks give the right results, in several orders of the threads.
// RUN: for seed in 1 2 3; do LIBOMPTARGET_VIRTUAL_GPU_SEED=$seed quiet ./a || exit; done
#include "../check.h"

enum { N = 1000, SUM = N * (N - 1) / 2 };

static void schedules(void) {
  long sum = 0, bins[4] = {0};
#pragma omp target teams distribute parallel for schedule(dynamic, 3) reduction(+ : sum)
  for (int i = 0; i < N; i++) sum += i * ON_DEVICE;
  CHECK(sum == SUM);
#pragma omp target parallel for schedule(dynamic, 3) reduction(+ : bins[:4])
  for (int i = 0; i < N; i++) bins[i % 4] += ON_DEVICE;
  for (int i = 0; i < 4; i++) CHECK(bins[i] == N / 4);
#pragma omp target parallel for schedule(guided) reduction(+ : sum)
  for (int i = 0; i < N; i++) sum += i * ON_DEVICE;
  CHECK(sum == 2 * SUM);
}

static void parallel_in_teams(void) {
  long rows[40];
#pragma omp target teams distribute map(from : rows)
  for (int row = 0; row < 40; row++) {
    long sum = row;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++) sum += i * ON_DEVICE;
    rows[row] = sum;
  }
  for (int row = 0; row < 40; row++) CHECK(rows[row] == SUM + row);
}

static void parallel_in_parallel(void) {
  int cells[300][10] = {0};
#pragma omp target teams distribute parallel for map(cells)
  for (int row = 0; row < 300; row++)
#pragma omp parallel for
    for (int i = 0; i < 10; i++) cells[row][i] += ON_DEVICE;
  for (int row = 0; row < 300; row++)
    for (int i = 0; i < 10; i++) CHECK(cells[row][i] == 1);
}

static void critical_and_single(void) {
  int entered = 0, singles = 0, threads = 0;
#pragma omp target parallel num_threads(96) map(entered, singles, threads)
  {
#pragma omp critical
    entered += ON_DEVICE;
#pragma omp single
    singles++, threads = omp_get_num_threads();
  }
  CHECK(entered == 96 && threads == 96 && singles == 1);
}

int main(void) {
  schedules();
  parallel_in_teams();
  parallel_in_parallel();
  // LLVM 19's NVPTX runtime calls `setCriticalLock` and does not define it, so that nvlink fails too.
  if (__clang_major__ > 19) critical_and_single();
}
