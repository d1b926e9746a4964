// Heat spreads round a ring that is split among MPI ranks. Each rank keeps its part on a device of its own,
// and MPI sends the cells at its edges straight from device memory. docs/mpi.md says how to run it.
#include <math.h>
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

enum { CELLS = 64, STEPS = 100 };

// Cells 1 to CELLS are this rank's. 0 and CELLS + 1 are copies of its neighbours' edges.
static void exchange(double *u, int left, int right) {
#pragma omp target data use_device_ptr(u)
  {
    MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, left, 0, &u[CELLS + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(&u[CELLS], 1, MPI_DOUBLE, right, 1, &u[0], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
}

int main(int argc, char **argv) {
  int rank, ranks, device;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // A sine wave keeps its shape, and shrinks by a known factor in each step.
  const double angle = 2 * M_PI / (CELLS * ranks), factor = (1 + cos(angle)) / 2;
  double first[CELLS + 2], second[CELLS + 2], *u = first, *next = second;
  for (int i = 1; i <= CELLS; i++)
    u[i] = sin(angle * (rank * CELLS + i));

#pragma omp target enter data map(to : u[0:CELLS + 2]) map(alloc : next[0:CELLS + 2])
  for (int step = 0; step < STEPS; step++) {
    exchange(u, (rank + ranks - 1) % ranks, (rank + 1) % ranks);
#pragma omp target teams distribute parallel for
    for (int i = 1; i <= CELLS; i++)
      next[i] = (u[i - 1] + 2 * u[i] + u[i + 1]) / 4;
    double *old = u;
    u = next, next = old;
  }
#pragma omp target exit data map(from : u[0:CELLS + 2]) map(release : next[0:CELLS + 2])
#pragma omp target map(from : device)
  device = omp_get_device_num();

  int wrong = 0;
  for (int i = 1; i <= CELLS; i++)
    wrong += !(fabs(u[i] - pow(factor, STEPS) * sin(angle * (rank * CELLS + i))) < 1e-12);
  printf("rank %d of %d, on device %d: %s\n", rank, ranks, device, wrong ? "wrong" : "correct");
  MPI_Finalize();
  return wrong != 0;
}
