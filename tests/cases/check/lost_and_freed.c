// Copies that lose data, memory that is freed while it is mapped, null sections, stack overflows and needless copies.
// CLANG: 19 22
// BUILD: $CC -O1 -g $SRC -o a
// SECONDS: 90
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| clean ./a
//| finds lost-host-write u ./a host_write_lost_at_copy_back
//| finds lost-host-write rate ./a from_where_to_was_meant
//| finds stale-host-read u ./a to_where_from_was_meant
//| says 'target update from\(u' 'if the update is to reset'
//| finds stale-host-read energy ./a scalar_in_the_wrong_direction
//| IGNORED=leaked-mapping finds freed-while-mapped work ./a freed_and_allocated_again
//| says "access: .*$(place frees)"
//| IGNORED=leaked-mapping finds freed-while-mapped work ./a freed_before_the_copy_back
//| IGNORED=leaked-mapping finds freed-while-mapped list ./a moved_by_realloc
//| checked 0 leaked-mapping ./a freed_at_the_end
//| checked 134 'null-section error' ./a never_allocated
//| says "null-section: .*$(place never_allocated).*'cells"
//| checked 134 'null-section error' ./a null_with_an_offset
//| checked 134 'stack-overflow error' ./a endless_recursion
//| says "stack-overflow: .*$(place recurses)"
//| checked 134 'stack-overflow error' ./a large_array_in_a_team
//| checked 134 'stack-overflow error' ./a large_array_on_the_initial_thread
//| finds unused-transfer table ./a sent_and_never_used
//| finds unused-transfer spare ./a one_of_two_is_used
//| checked 0 'round-trip' ./a small_scalar_sent_each_step
//| checked 0 'frequent-small-copies' ./a one_element_at_a_time
#include "scenarios.h"

SCENARIO(host_write_lost_at_copy_back) {
  double *u = numbers(N);
#pragma omp target data map(u[0:N]) // host_write_lost_at_copy_back
  {
#pragma omp target teams distribute parallel for
    for (int i = 1; i < N; i++) u[i] = 0;
    u[0] = 100;
#pragma omp target update to(u[0:1]) if (is_fixed)
  }
  EXPECT(u[0] == 100);
}

SCENARIO(from_where_to_was_meant) {
  double rate = 1, seen = 0;
#pragma omp target data map(to : rate)
  {
    rate = 2;
#pragma omp target update to(rate) if (is_fixed)
#pragma omp target update from(rate) if (!is_fixed) // from_where_to_was_meant
#pragma omp target map(rate) map(from : seen)
    seen = rate;
  }
  EXPECT(seen == 2);
}

SCENARIO(to_where_from_was_meant) {
  double *u = numbers(N);
#pragma omp target data map(to : u[0:N])
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) u[i] *= 2;
#pragma omp target update from(u[0:N]) if (is_fixed)
#pragma omp target update to(u[0:N]) if (!is_fixed) // to_where_from_was_meant
    EXPECT(sum_of(u, N) == 2 * triangle(N));
  }
}

SCENARIO(scalar_in_the_wrong_direction) {
  double energy = 1;
#pragma omp target data map(to : energy)
  {
#pragma omp target map(energy)
    energy = 3.3;
#pragma omp target update from(energy) if (is_fixed)
#pragma omp target update to(energy) if (!is_fixed) // scalar_in_the_wrong_direction
    EXPECT(energy == 3.3);
  }
}

// Both are right: an update resets the device, and the host clears a buffer before it asks for a result.
SCENARIO(reset_and_clear) {
  double *u = numbers(100);
#pragma omp target data map(to : u[0:100])
  {
    for (int round = 0; round < 2; round++) {
#pragma omp target update to(u[0:100]) if (round > 0)
#pragma omp target
      for (int i = 0; i < 100; i++) u[i] *= 2;
    }
    memset(u, 0, 100 * sizeof *u);
#pragma omp target update from(u[0:100])
  }
  CHECK(sum_of(u, 100) == 2 * triangle(100));
}

SCENARIO(freed_and_allocated_again) {
  for (int round = 1; round <= 4; round++) {
    double *work = numbers(300), first = 0;
    work[0] = round;
#pragma omp target enter data map(to : work[0:300]) // freed_and_allocated_again
#pragma omp target map(from : first)
    first = work[0];
#pragma omp target exit data map(release : work[0:300]) if (is_fixed)
    free(work); // frees
    EXPECT(first == round);
  }
}

SCENARIO(freed_before_the_copy_back) {
  double *work = numbers(N);
  // It keeps the pages in the heap, so that the copy does not crash.
  double *volatile later = numbers(N);
#pragma omp target data map(work[0:N])
  {
#pragma omp target
    work[N - 1] = 0;
    if (!is_fixed) free(work);
    if (!is_fixed) {
#pragma omp target update from(work[N - 1:1]) // freed_before_the_copy_back
      _Exit(0);
    }
  }
}

SCENARIO(moved_by_realloc) {
  double *list = numbers(10), first = 0;
  for (long count = 10; count < 1000000; count *= 100) {
    list = realloc(list, count * sizeof *list);
#pragma omp target enter data map(to : list[0:10]) // moved_by_realloc
#pragma omp target map(from : first)
    first = list[0];
#pragma omp target exit data map(delete : list[0:10]) if (is_fixed)
  }
  CHECK(first == 1);
}

SCENARIO(freed_at_the_end) {
  double *work = numbers(10);
#pragma omp target enter data map(to : work[0:10])
#pragma omp target exit data map(delete : work[0:10]) if (is_fixed)
  free(work);
}

SCENARIO(never_allocated) {
  double *cells = is_fixed ? numbers(N) : NULL, first = 0;
#pragma omp target map(to : cells[0:N]) map(from : first) // never_allocated
  first = cells[0];
}

SCENARIO(null_with_an_offset) {
  double *cells = is_fixed ? numbers(N) : NULL;
#pragma omp target map(from : cells[100:10])
  for (int i = 100; i < 110; i++) cells[i] = 0;
}

#pragma omp declare target
static int depth(volatile int *left, int has_end) {
  volatile int here = *left - 1;
  if (has_end && here < 0) return 0;
  return depth(&here, has_end) + 1; // recurses
}

__attribute__((noinline)) static int use_stack(long size) {
  volatile char bytes[size];
  for (long at = size - 1; at >= 0; at -= 1024) bytes[at] = 1;
  return bytes[size - 1];
}
#pragma omp end declare target

SCENARIO(endless_recursion) {
  int result = 0, has_end = is_fixed;
#pragma omp target map(from : result)
  {
    volatile int left = 100;
    result = depth(&left, has_end);
  }
  CHECK(result == 100);
}

SCENARIO(large_array_in_a_team) {
  long size = is_fixed ? 100 : 1L << 30;
#pragma omp target parallel num_threads(2)
  if (omp_get_thread_num() == 1) use_stack(size);
}

SCENARIO(large_array_on_the_initial_thread) {
  long size = is_fixed ? 100 : 1L << 30;
#pragma omp target
  use_stack(size);
}

SCENARIO(sent_and_never_used) {
  double *table = numbers(N);
#pragma omp target enter data map(to : table[0:N]) if (!is_fixed) // sent_and_never_used
#pragma omp target exit data map(release : table[0:N])
}

SCENARIO(one_of_two_is_used) {
  double *used = numbers(N), *spare = numbers(N);
#pragma omp target data map(used[0:N]) map(to : spare[0:is_fixed ? 1 : N]) // one_of_two_is_used
#pragma omp target
  used[0] = 0;
}

SCENARIO(small_scalar_sent_each_step) {
  int changed = 0;
#pragma omp target data map(changed) if (is_fixed)
  for (int step = 0; step < 2000; step++) {
#pragma omp target map(changed)
    changed++;
  }
  CHECK(changed == 2000);
}

SCENARIO(one_element_at_a_time) {
  double *values = numbers(N), last = 0;
  int piece = is_fixed ? N : 1;
#pragma omp target data map(alloc : values[0:N])
  {
    for (int at = 0; at < N; at += piece) {
#pragma omp target update to(values[at:piece])
    }
#pragma omp target map(from : last)
    last = values[N - 1];
  }
  CHECK(last == N);
}
