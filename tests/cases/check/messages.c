// A stale buffer that is sent with MPI, or a received one whose old device copy is used, is found with both libraries.
// CLANG: 22
// NEEDS: mpirun.mpich mpich
// NEEDS: /usr/include/x86_64-linux-gnu/mpich/mpi.h libmpich-dev
// NEEDS: mpirun.openmpi openmpi-bin
// NEEDS: /usr/lib/x86_64-linux-gnu/openmpi/include/mpi.h libopenmpi-dev
// BUILD: MPICH_CC=$CC mpicc.mpich -O2 -g $SRC -o mpich
// BUILD: OMPI_CC=$CC mpicc.openmpi -O2 -g $SRC -o openmpi
// SECONDS: 120
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| . "$TESTS/cases/check/mpi.sh"
//| for library in mpich openmpi; do
//|   clean ./two_ranks $library
//|   checked 66 'stale-host-read stale-host-read' ./two_ranks $library stale_edge
//|   says "MPI_Sendrecv at .*$(place sends) sends .*'edge.*$(place stale_edge)" 'rank: +1' 'on rank 0: 1 error'
//|   checked 66 'stale-host-read stale-host-read' ./two_ranks $library partial_sum
//|   says "MPI_Allreduce .*'sum'"
//|   checked 66 'stale-host-read stale-host-read' ./two_ranks $library column
//|   checked 66 stale-host-read ./two_ranks $library broadcast
//|   checked 66 'stale-device-read stale-device-read' ./two_ranks $library received_and_not_sent_on
//| done
#include "scenarios.h"
#include <mpi.h>

static int own, other;

static void start(void) {
  int is_started;
  MPI_Initialized(&is_started);
  if (is_started) return;
  MPI_Init(NULL, NULL);
  atexit((void (*)(void))MPI_Finalize);
  MPI_Comm_rank(MPI_COMM_WORLD, &own);
  other = 1 - own;
}

SCENARIO(stale_edge) {
  double *edge = numbers(N), *halo = numbers(N);
  start();
#pragma omp target data map(alloc : edge[0:N])
  {
#pragma omp target teams distribute parallel for // stale_edge
    for (int i = 0; i < N; i++) edge[i] = -1;
    MPI_Send(edge, N, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
#pragma omp target update from(edge[0:N]) if (is_fixed)
    MPI_Sendrecv(edge, N, MPI_DOUBLE, other, 0, halo, N, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // sends
  }
  EXPECT(halo[7] == -1);
}

SCENARIO(partial_sum) {
  double sum = 0;
  start();
#pragma omp target data map(to : sum)
  {
#pragma omp target map(sum)
    sum = 1.5;
#pragma omp target update from(sum) if (is_fixed)
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  EXPECT(sum == 3);
}

// The kernel changes all but the first column.
SCENARIO(column) {
  double *grid = numbers(64), halo[8];
  MPI_Datatype column;
  MPI_Request request;
  start();
  MPI_Type_vector(8, 1, 8, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
#pragma omp target data map(grid[0:64])
  {
#pragma omp target
    for (int i = 0; i < 64; i++) grid[i] *= i % 8 ? 2 : 1;
    MPI_Isend(grid + !is_fixed, 1, column, other, 0, MPI_COMM_WORLD, &request);
    MPI_Recv(halo, 8, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  EXPECT(halo[1] == 9);
}

// Only the root sends.
SCENARIO(broadcast) {
  double *values = numbers(10);
  start();
#pragma omp target data map(to : values[0:10])
  {
#pragma omp target
    values[9] = 0;
#pragma omp target update from(values[0:10]) if (is_fixed && own == 0)
    MPI_Bcast(values, 10, MPI_DOUBLE, 0, MPI_COMM_WORLD);
#pragma omp target update to(values[0:10]) if (is_fixed)
  }
}

SCENARIO(received_and_not_sent_on) {
  double *halo = numbers(10), news = 0.3, seen = 0;
  start();
#pragma omp target data map(to : halo[0:10])
  {
#pragma omp target
    halo[0] = 0.7;
    MPI_Sendrecv(&news, 1, MPI_DOUBLE, other, 0, halo, 1, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#pragma omp target update to(halo[0:1]) if (is_fixed)
#pragma omp target map(from : seen)
    seen = halo[0];
  }
  EXPECT(seen == news);
}
