// `num_teams` is honoured, and every form of `distribute` gives each iteration to the team that OpenMP names.
// CLANG: 10..
// BUILD: $CC -O1 -fopenmp-version=50 $SRC -o a
// RUN: for threads in 1 2 4 7; do OMP_NUM_THREADS=$threads silent ./a || exit; done
// RUN: OMP_NUM_THREADS=4 OMP_PROC_BIND=spread silent ./a
// RUN: OMP_NUM_THREADS=4 KMP_CONSISTENCY_CHECK=all silent ./a
// SECONDS: 60
#include "../check.h"

enum { N = 1003 };

static void every_team_runs_once(int wanted) {
  int runs[N] = {0}, wrong = 0;
#pragma omp target teams num_teams(wanted) map(tofrom : runs, wrong) reduction(+ : wrong)
  {
    runs[omp_get_team_num()]++;
    wrong += omp_get_num_teams() != wanted;
  }
  for (int team = 0; team < N; team++) CHECK(runs[team] == (team < wanted));
  CHECK(wrong == 0);
}

static void chunks_go_round_the_teams(int teams, int chunk) {
  int owner[N], last = -1;
#pragma omp target teams distribute num_teams(teams) dist_schedule(static, chunk) lastprivate(last) map(from : owner, last)
  for (int i = 0; i < N; i++) owner[i] = omp_get_team_num(), last = i;
  for (int i = 0; i < N; i++) CHECK(owner[i] == i / chunk % teams);
  CHECK(last == N - 1);

  long sum = 0;
#pragma omp target teams distribute parallel for num_teams(teams) dist_schedule(static, chunk) schedule(dynamic, 2) \
    reduction(+ : sum) map(tofrom : sum) map(from : owner)
  for (unsigned long i = 0; i < N; i++) owner[i] = omp_get_team_num(), sum += i;
  for (int i = 0; i < N; i++) CHECK(owner[i] == i / chunk % teams);
  CHECK(sum == N * (N - 1) / 2);
}

static void blocks_cover_the_loop(int teams, int count) {
  int visits[N] = {0}, last = -1;
#pragma omp target teams distribute parallel for num_teams(teams) lastprivate(last) map(tofrom : visits, last)
  for (long i = count - 1; i >= 0; i--) visits[i]++, last = i;
#pragma omp target teams distribute parallel for schedule(static, 1) map(tofrom : visits)
  for (unsigned i = 0; i < count; i++) visits[i]++;
#pragma omp target teams distribute map(tofrom : visits)
  for (int part = 0; part < 2; part++) {
    int previous = -1;
#pragma omp parallel for schedule(static, 1) lastprivate(previous)
    for (int i = part; i < count; i += 2) visits[i]++, previous = i;
    if (part < count && previous < count - 2) visits[part] = -1;
  }
  for (int i = 0; i < N; i++) CHECK(visits[i] == 3 * (i < count));
  CHECK(count == 0 || last == 0);
}

// More than a call has registers for.
static void many_shared_variables(void) {
  long a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0, k = 0;
#pragma omp target teams distribute parallel for reduction(+ : a, b, c, d, e, f, g, h, k) map(a, b, c, d, e, f, g, h, k)
  for (int i = 0; i < N; i++) a += 1, b += 2, c += 3, d += 4, e += 5, f += 6, g += 7, h += 8, k += 9;
  CHECK(a == N && b == 2 * N && c == 3 * N && d == 4 * N && e == 5 * N);
  CHECK(f == 6 * N && g == 7 * N && h == 8 * N && k == 9 * N);
}

static void limits(void) {
  int most = 0, limit = 0, available = omp_get_max_threads();
#pragma omp target teams num_teams(3) thread_limit(2) reduction(max : most, limit) map(tofrom : most, limit)
#pragma omp parallel num_threads(5) reduction(max : most, limit)
  most = omp_get_num_threads(), limit = omp_get_thread_limit();
  CHECK(limit == 2 && (most == 2 || __clang_major__ == 8));

  // A GPU's numbers must not become that many threads.
#pragma omp target teams distribute parallel for num_teams(500) num_threads(256) reduction(max : most) map(tofrom : most)
  for (int i = 0; i < N; i++) most = omp_get_num_threads();
  CHECK(most <= (available > 2 ? available : 2));
}

static void check_all(void) {
  for (int teams = 1; teams < N; teams = 3 * teams + 1) {
    every_team_runs_once(teams);
    for (int chunk = 1; chunk < 2 * N; chunk *= 11) chunks_go_round_the_teams(teams, chunk);
    for (int count = 0; count < N; count = 9 * count + 1) blocks_cover_the_loop(teams, count);
  }
  many_shared_variables();
  limits();
}

int main(void) {
  require_device_with_own_memory();
  check_all();
#pragma omp parallel num_threads(2)
  check_all();
}
