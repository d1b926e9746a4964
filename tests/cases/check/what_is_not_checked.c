// Where checks are off, the checker says so, and the program runs as it would without it.
// CLANG: 22
// NEEDS: mpirun.mpich mpich
// NEEDS: /usr/include/x86_64-linux-gnu/mpich/mpi.h libmpich-dev
// BUILD: $CC -O2 -g -DUNIFIED $SRC -o unified
// BUILD: MPICH_CC=$CC mpicc.mpich -O2 -g $SRC -o mpi
// BUILD: MPICH_CC=$CC mpicc.mpich -O2 -g $TESTS/../examples/halo_exchange.c -o ring -lm
// BUILD: $CC -O2 -g -DLIBRARY -Dmain=offload -shared -fPIC $SRC -o libscenarios.so
// BUILD: echo 'int offload(); int main(int count, char **words) { return offload(count, words); }' > main.c
// BUILD: gcc -fsanitize=address main.c -L. -lscenarios -Wl,-rpath,'$ORIGIN',--allow-shlib-undefined -o sanitized
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| checked 67 note ./unified
//| says 'unified_shared_memory.* all checks are off'
//| OMP_TARGET_OFFLOAD=DISABLED checked 67 note ./unified on_the_host
//| says 'no directive has run'
//| checked 0 'note note' mpirun.mpich -launcher fork -iface lo -n 2 ./ring
//| prints '^rank 0 .*: correct' '^rank 1 .*: correct'
//| checked 0 'note note' mpirun.mpich -launcher fork -iface lo -n 2 ./mpi
//| says "host's reads are checked only in messages"
//| checked 66 'note stale-device-read' ./mpi halo
//| checked 66 'note uninitialized-device-read' ./mpi halo_between_devices
//| ASAN_OPTIONS=detect_leaks=0 checked 66 'note stale-device-read' ./sanitized forgotten_update
//| says 'malloc of its own'
//| LIBOMPTARGET_CHECK=1 fatal omptarget run ./unified
//| says 'not preloaded'
//| for limit in -v -f; do
//|   (ulimit $limit 4000000 && fatal omptarget run --check ./unified && says ulimit)
//| done
//| ends 2 0 0 omptarget run --json out ./unified
#ifdef UNIFIED
#pragma omp requires unified_shared_memory
#endif
#include "scenarios.h"

#ifdef UNIFIED
SCENARIO(host_memory_is_used) {
  double *values = numbers(N);
#pragma omp target
  values[0] += ON_DEVICE;
  CHECK(values[0] == 2);
}

SCENARIO(on_the_host) {
  if (!is_fixed) exit(0);
}
#elif defined LIBRARY
SCENARIO(forgotten_update) {
  double *values = numbers(N), first = 0;
#pragma omp target data map(to : values[0:N])
  {
    values[0] = 2;
#pragma omp target map(from : first)
    first = values[0];
  }
}
#else
#include <mpi.h>

enum { CELLS = 64 * N };

// A long message is read from the sender's memory by the other process.
static void exchange(double *sent, double *got, int count) {
  int is_started, rank, size;
  MPI_Initialized(&is_started);
  if (!is_started) MPI_Init(NULL, NULL), atexit((void (*)(void))MPI_Finalize);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
  int other = (rank + 1) % size;
  MPI_Sendrecv(sent, count, MPI_DOUBLE, other, 0, got, count, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

SCENARIO(halo) {
  double *sent = numbers(CELLS), *got = calloc(CELLS, sizeof *got), last = 0;
#pragma omp target data map(to : sent[0:CELLS], got[0:CELLS])
  {
#pragma omp target map(from : last)
    last = sent[0] + got[0];
    exchange(sent, got, CELLS);
#pragma omp target update to(got[0:CELLS]) if (is_fixed)
#pragma omp target map(from : last)
    last = got[CELLS - 1];
  }
  EXPECT(last == CELLS);
}

SCENARIO(halo_between_devices) {
  double *sent = numbers(CELLS), *got = calloc(CELLS, sizeof *got), twice = 0;
#pragma omp target data map(to : sent[0:CELLS]) map(alloc : got[0:CELLS])
  {
    // The message replaces the device's value, which therefore is not stale.
    got[CELLS - 1] = -is_fixed;
#pragma omp target data use_device_ptr(sent, got)
    exchange(sent, got, CELLS - !is_fixed);
#pragma omp target map(from : twice)
    twice = 2 * got[CELLS - 1];
  }
  EXPECT(twice == 2 * CELLS);
}
#endif
