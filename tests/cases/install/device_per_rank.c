// With LIBOMPTARGET_DEVICE_PER_RANK, the local rank chooses the default device of every thread, and no other opens.
// CLANG: 14 19 22
// DEVICES: host cuda amdgpu
// GPUS: 4
// BUILD: $CC -O2 $SRC -o a -pthread
// RUN: embedded > script && bash -eu script
//| . "$TESTS/cases/expect.sh"
//| OMPI_COMM_WORLD_LOCAL_RANK=2 quiet ./a 0
//| export LIBOMPTARGET_DEVICE_PER_RANK=1
//| for name in OMPI_COMM_WORLD_LOCAL_RANK MPI_LOCALRANKID MV2_COMM_WORLD_LOCAL_RANK PALS_LOCAL_RANKID SLURM_LOCALID; do
//|   quiet env $name=3 ./a 3
//| done
//| # Under Slurm, mpirun starts a whole machine's ranks from one task.
//| SLURM_LOCALID=0 MPI_LOCALRANKID=6 LIBOMPTARGET_DEBUG=1 quiet ./a 2
//| [ "$(grep -o 'device [0-9]*: opened$' err)" = 'device 2: opened' ]
//| SLURM_LOCALID=3 OMP_DEFAULT_DEVICE=1 quiet ./a 1
//| quiet ./a 0
//| PMIX_RANK=3 warns ./a 0
//| says 'no local rank'
//| if [ $DEVICE-$RELEASE = host-22 ]; then
//|   # Device 0 is then the only one of its kind.
//|   cc -shared -fPIC -I"$PREFIX/include" "$TESTS/../examples/plugin.c" -o libomptarget.rtl.example.so
//|   LIBOMPTARGET_PLUGIN_PATH=$PWD LIBOMPTARGET_HOST_DEVICES=3 SLURM_LOCALID=3 quiet ./a 0
//| fi
//| # Telling libomp must not undo its other settings.
//| export OMP_NUM_THREADS=3,2 OMP_PROC_BIND=spread OMP_PLACES=threads OMP_SCHEDULE=guided,7
//| ./a 0 > before && SLURM_LOCALID=1 ./a 1 > after && cmp before after
#include "../check.h"
#include <pthread.h>

static int expected;

static void *use_default_device(void *unused) {
  CHECK(omp_get_default_device() == expected);
  int data = 0;
#pragma omp target data map(tofrom : data)
  {
    CHECK(omp_target_is_present(&data, expected));
#pragma omp target map(tofrom : data) nowait
    data = ON_DEVICE;
#pragma omp taskwait
  }
  CHECK(data == 1);
  return NULL;
}

int main(int argc, char **argv) {
  expected = atoi(argv[1]);
  use_default_device(NULL);
  CHECK(omp_get_num_devices() == 4);
#pragma omp parallel num_threads(2)
  CHECK(omp_get_default_device() == expected);
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, use_default_device, NULL) && !pthread_join(thread, NULL));

  omp_set_default_device(0);
  CHECK(omp_get_default_device() == 0);
  omp_sched_t schedule;
  int chunk;
  omp_get_schedule(&schedule, &chunk);
  printf("%d %d %d %d %d\n", omp_get_max_threads(), omp_get_proc_bind(), omp_get_num_places(), schedule, chunk);
}
