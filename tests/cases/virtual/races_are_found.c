// A program with GPU bitcode is checked on the virtual GPU, which finds races between a kernel's threads.
// CLANG: 19 22
// DEVICES: virtual
// BUILD: $CC -O1 -g $SRC -o a
// SECONDS: 180
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| unset LIBOMPTARGET_VIRTUAL_GPU
//| clean ./a
//| finds race sum ./a missing_reduction
//| says 'thread [0-9]+ of team [0-9]+ writes it at .*, and thread [0-9]+ of team [0-9]+ reads it'
//| finds race tile ./a missing_barrier
//| says "access: .*races_are_found.c" "earlier: .*races_are_found.c" "$(place fills_tile)" "$(place reads_tile)"
//| finds race old ./a stencil_in_place
//| finds race sum ./a teams_share_a_sum
//| says 'on `teams` too'
//| finds race bins ./a histogram_without_atomic
//| finds race largest ./a maximum_without_critical
//| finds race hits ./a global_counter
//| finds race points ./a structures_copied_in_place
//| checked 66 race ./a temporary_is_shared
//| says "$(place temporary_is_shared)"
//| finds stale-device-read values ./a mapping_is_checked_too
//| finds out-of-section values ./a overrun
//| says "access: .*$(place overruns)"
//| finds unmapped-access values ./a not_mapped
//| checked 134 error ./a traps
//| says 'a trap, by thread'
#include "../check/scenarios.h"

SCENARIO(missing_reduction) {
  long sum = 0;
  if (is_fixed) {
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 1; i <= N; i++) sum += i;
  } else {
#pragma omp target teams distribute parallel for map(sum) // missing_reduction
    for (int i = 1; i <= N; i++) sum += i;
  }
  EXPECT(sum == triangle(N));
}

SCENARIO(missing_barrier) {
  int tile[256] = {0}, out[256], waits = is_fixed;
#pragma omp target parallel num_threads(64) map(tile) map(from : out) // missing_barrier
  {
#pragma omp for nowait
    for (int i = 0; i < 256; i++) tile[i] = i; // fills_tile
    if (waits) {
#pragma omp barrier
    }
#pragma omp for
    for (int i = 0; i < 256; i++) out[i] = tile[255 - i]; // reads_tile
  }
  EXPECT(out[0] == 255);
}

SCENARIO(stencil_in_place) {
  double *old = numbers(N), *next = numbers(N), *out = is_fixed ? next : old;
#pragma omp target data map(old[0:N], next[0:is_fixed ? N : 1])
#pragma omp target teams distribute parallel for // stencil_in_place
  for (int i = 1; i < N - 1; i++) out[i] = old[i - 1] + old[i + 1];
  EXPECT(out[2] == 6);
}

SCENARIO(teams_share_a_sum) {
  long sum = 0;
  if (is_fixed) {
#pragma omp target teams distribute num_teams(2) map(sum) reduction(+ : sum)
    for (int row = 0; row < 20; row++)
#pragma omp parallel for reduction(+ : sum)
      for (int i = 0; i < 100; i++) sum++;
  } else {
#pragma omp target teams distribute num_teams(2) map(sum) // teams_share_a_sum
    for (int row = 0; row < 2000; row++)
#pragma omp parallel for reduction(+ : sum)
      for (int i = 0; i < 100; i++) sum++;
  }
  EXPECT(sum == 2000);
}

SCENARIO(histogram_without_atomic) {
  int bins[8] = {0}, is_atomic = is_fixed;
#pragma omp target teams distribute parallel for map(bins) // histogram_without_atomic
  for (int i = 0; i < N; i++)
    if (is_atomic) {
#pragma omp atomic
      bins[i % 8]++;
    } else {
      bins[i % 8]++;
    }
  EXPECT(bins[3] == N / 8);
}

SCENARIO(maximum_without_critical) {
  int largest = 0, lock = 0, locks = is_fixed;
#pragma omp target teams distribute num_teams(8) map(largest, lock) // maximum_without_critical
  for (int i = 1; i <= 64; i++) {
    while (locks && __atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE)) {}
    if (i > largest) largest = i;
    if (locks) __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
  }
  EXPECT(largest == 64);
}

#pragma omp declare target
int hits;
#pragma omp end declare target

SCENARIO(global_counter) {
  int threads = is_fixed ? 1 : 64;
#pragma omp target parallel for num_threads(threads) // global_counter
  for (int i = 0; i < 64; i++) hits++;
}

SCENARIO(structures_copied_in_place) {
  struct point { double x, y, z; } *points = (struct point *)numbers(3 * 200);
  int shift = is_fixed ? 100 : 1;
#pragma omp target teams distribute parallel for map(points[0:200]) // structures_copied_in_place
  for (int i = 0; i < 100; i++) points[i] = points[i + shift];
}

#pragma omp declare target
__attribute__((noinline, optnone)) static double square(double *value) { return *value * *value; }
#pragma omp end declare target

SCENARIO(temporary_is_shared) {
  double *values = numbers(128);
  int is_private = is_fixed;
#pragma omp target teams num_teams(1) map(values[0:128]) // temporary_is_shared
  {
    double shared[128];
#pragma omp parallel for
    for (int i = 0; i < 128; i++) {
      double *temporary = &shared[is_private ? i : 0];
      *temporary = values[i];
      values[i] = square(temporary);
    }
  }
}

// LLVM lets every thread run the team's loop, and thread 0 alone write.
SCENARIO(serial_loop_in_a_team) {
  int counts[64] = {0}, teams = 0;
#pragma omp target teams num_teams(2) thread_limit(8) map(counts, teams)
  {
#pragma omp distribute
    for (int i = 0; i < 64; i++) counts[i] += i;
#pragma omp parallel if (0)
    if (omp_get_team_num() == 0) teams = omp_get_num_teams();
  }
  CHECK(counts[63] == 63 && teams == 2);
}

// Both are right.
SCENARIO(same_value_and_neighbouring_bytes) {
  char marks[256], is_found = 0;
#pragma omp target teams distribute parallel for map(from : marks) map(is_found)
  for (int i = 0; i < 256; i++) marks[i] = i, is_found = 1;
  CHECK(is_found && marks[100] == 100);
}

SCENARIO(mapping_is_checked_too) {
  double *values = numbers(N), first = 0;
#pragma omp target data map(to : values[0:N])
  {
    values[0] = 2;
#pragma omp target update to(values[0:1]) if (is_fixed)
#pragma omp target map(from : first) // mapping_is_checked_too
    first = values[0];
  }
  EXPECT(first == 2);
}

SCENARIO(overrun) {
  double *values = numbers(N);
#pragma omp target teams distribute parallel for map(values[0:is_fixed ? N : N / 2]) // overrun
  for (int i = 0; i < N; i++) values[i] = 0; // overruns
}

SCENARIO(not_mapped) {
  double *values = numbers(N), first = 0;
#pragma omp target data map(to : values[0:N]) if (is_fixed)
#pragma omp target map(from : first) // not_mapped
  first = values[0];
  CHECK(first == 1);
}

SCENARIO(traps) {
  int fails = !is_fixed;
#pragma omp target
  if (fails) __builtin_trap();
}
