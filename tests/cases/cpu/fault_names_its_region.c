// A kernel that faults is named with its line, on whichever thread it runs. The signal then takes its usual way.
// CLANG: 14 19 22
// BUILD: $CC -g -O1 $SRC -o a && $CC -O1 $SRC -o plain
// RUN: ulimit -c 0; ends 139 1 0 ./a serial && says "$(place SERIAL): the region failed on device 0: invalid memory access at 0x8"
// RUN: ulimit -c 0; ends 139 1 0 ./plain serial && says 'the region __omp_offloading_.*_main_l[0-9]+ failed on device 0'
// RUN: ulimit -c 0; OMP_NUM_THREADS=2 ends 139 1 0 ./a worker && says "$(place WORKER): the region failed on device 1"
// RUN: ulimit -c 0; ends 136 1 0 ./a nowait && says "$(place NOWAIT): .*division by zero"
// RUN: ulimit -c 0 -s 8192; ends 139 1 0 ./a overflow && says "$(place OVERFLOW): .*stack overflowed"
// RUN: ends 7 1 0 ./a serial handled
// RUN: ends 7 0 0 ./a host handled
// RUN: ulimit -c 0; ends 139 0 0 ./a host && ends 139 0 0 ./a killed
#include "../check.h"
#include <signal.h>
#include <string.h>

#pragma omp declare target
__attribute__((noinline)) static int recurse(volatile int *depth) {
  volatile int local[100] = {*depth + 1};
  return local[0] ? recurse(local) + local[1] : 0;
}
#pragma omp end declare target

static void leave(int number) { _Exit(7); }

int main(int argc, char **argv) {
  if (argc > 2) signal(SIGSEGV, leave);
  require_device_with_own_memory();
  volatile int *volatile nothing = NULL, zero = 0, x = 7;
  if (!strcmp(argv[1], "serial")) {
#pragma omp target map(from : x) firstprivate(nothing) // SERIAL
    x = nothing[2];
  } else if (!strcmp(argv[1], "worker")) {
#pragma omp target teams num_teams(2) device(1) firstprivate(nothing) // WORKER
    if (omp_get_team_num() == 1) *nothing = 1;
  } else if (!strcmp(argv[1], "nowait")) {
#pragma omp target map(tofrom : x) map(to : zero) nowait // NOWAIT
    x /= zero;
#pragma omp taskwait
  } else if (!strcmp(argv[1], "overflow")) {
#pragma omp target map(tofrom : x) // OVERFLOW
    x = recurse(&x);
  } else if (!strcmp(argv[1], "killed")) {
    raise(SIGSEGV);
  } else {
    *nothing = 1;
  }
}
