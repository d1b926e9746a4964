// The host's use of what a nowait directive may still be copying is a race, and so are two directives in no order.
// CLANG: 19 22
// BUILD: $CC -O1 -g $SRC -o a
// SECONDS: 60
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| IGNORED='round-trip|duplicate-transfer|repeated-allocation'
//| clean ./a
//| finds race out ./a missing_taskwait
//| says taskwait "access: .*scenarios.h"
//| finds race total ./a scalar_result
//| finds race input ./a input_changed_too_early
//| finds race values ./a update_in_a_single
//| finds race values ./a two_regions
//| says "earlier: .*$(place first_region)"
//| finds race values ./a wrong_dependence
//| finds race values ./a update_does_not_wait
//| finds race block ./a explicit_block
#include "scenarios.h"

SCENARIO(missing_taskwait) {
  double *out = numbers(N);
#pragma omp target teams distribute parallel for map(from : out[0:N]) nowait // missing_taskwait
  for (int i = 0; i < N; i++) out[i] = 2;
  if (is_fixed) {
#pragma omp taskwait
  }
  EXPECT(sum_of(out, N) == 2 * N);
#pragma omp taskwait
}

SCENARIO(scalar_result) {
  long total = 0;
#pragma omp target map(total) nowait depend(out : total) // scalar_result
  total += 7;
  if (is_fixed) {
#pragma omp taskwait depend(in : total)
  }
  EXPECT(total == 7);
#pragma omp taskwait
}

SCENARIO(input_changed_too_early) {
  double *input = numbers(N), first = 0;
#pragma omp taskgroup
  {
#pragma omp target map(to : input[0:N]) map(from : first) nowait // input_changed_too_early
    first = input[0];
    keep = input[1];
    if (!is_fixed) input[0] = 5;
  }
  input[0] = 5;
  EXPECT(first == 1);
}

__attribute__((noinline)) static void fetch(double *values) {
#pragma omp target update from(values[0:N]) nowait // update_in_a_single
  if (!is_fixed) keep = values[9];
}

SCENARIO(update_in_a_single) {
  double *values = numbers(N);
#pragma omp target data map(to : values[0:N])
  {
#pragma omp target
    values[9] = 0;
#pragma omp parallel num_threads(2)
#pragma omp single nowait
    fetch(values);
    CHECK(values[9] == 0);
  }
}

SCENARIO(two_regions) {
  double *values = numbers(N), *doubled = numbers(N);
#pragma omp target data map(values[0:N], doubled[0:N])
  {
#pragma omp target nowait depend(out : values[0]) // first_region
    for (int i = 0; i < N; i++) values[i] = 0.1;
    double *awaited = is_fixed ? values : doubled;
#pragma omp target nowait depend(in : awaited[0]) // two_regions
    for (int i = 0; i < N; i++) doubled[i] = 2 * values[i];
#pragma omp taskwait
  }
  EXPECT(doubled[5] == 0.2);
}

SCENARIO(wrong_dependence) {
  double values[4] = {0}, copy = 0;
#pragma omp target map(to : values) map(from : copy) nowait depend(in : values)
  copy = values[0] + 1;
  if (is_fixed) {
#pragma omp taskwait
  }
#pragma omp target map(values) nowait depend(in : values) // wrong_dependence
  values[0] = 3;
#pragma omp taskwait
  EXPECT(copy == 1);
}

SCENARIO(update_does_not_wait) {
  double *values = numbers(N), other;
  double *awaited = is_fixed ? values : &other;
#pragma omp target data map(to : values[0:N])
  {
#pragma omp target nowait depend(out : values[0])
    values[N - 1] = 0;
#pragma omp target update from(values[0:N]) nowait depend(in : awaited[0]) // update_does_not_wait
#pragma omp taskwait
  }
}

SCENARIO(explicit_block) {
  long *block = omp_target_alloc(8, 0);
#pragma omp target is_device_ptr(block) nowait
  *block = 1;
  if (is_fixed) {
#pragma omp taskwait
  }
#pragma omp target is_device_ptr(block) // explicit_block
  *block = 2;
#pragma omp taskwait
  omp_target_free(block, 0);
}

// The rest are right.

SCENARIO(halves_atomics_and_shared_input) {
  double *values = numbers(N), *input = numbers(N);
  int count = 0;
#pragma omp target data map(values[0:N], count)
  {
    for (int half = 0; half < 2; half++) {
#pragma omp target map(input[0:N], count) nowait
      for (int i = half * N / 2; i < (half + 1) * N / 2; i++) {
        values[i] += input[i];
#pragma omp atomic
        count++;
      }
    }
#pragma omp taskwait
  }
  CHECK(count == N && sum_of(values, N) == 2 * triangle(N));
}

SCENARIO(ordered_through_other_tasks) {
  double x = 1, y = 0, seen = 0;
  char first, second;
#pragma omp target map(x) nowait depend(out : first)
  x = 2.5;
#pragma omp target map(y) nowait depend(in : first) depend(out : second)
  y = 1.5;
#pragma omp target map(x, y) nowait depend(inout : second)
  x += y;
#pragma omp task shared(x, seen) depend(in : second)
  seen = x;
#pragma omp taskwait
  CHECK(seen == 4);
}

SCENARIO(task_waits_for_its_creator) {
  omp_event_handle_t event;
  int x = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task detach(event) depend(out : x)
    keep = 0;
#pragma omp target map(x) nowait depend(inout : x)
    x *= 2;
    x = 21;
    omp_fulfill_event(event);
  }
  CHECK(x == 42);
}
