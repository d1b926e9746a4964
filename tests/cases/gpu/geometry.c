// Each kind of construct gets the grid that LLVM 19 and 22 give it, and their variables change it as they do there.
// The twin ignores the grid, so it is read from the trace.
// CLANG: 16 19
// BUILD: $CC -O2 $SRC -o a
// SIMULATED: . <(embedded)
//| grid() { launches "$(by_gpu "$1" "$2")" env "${@:3}" || exit; }
//| grid 1x128    1x256   ./a serial
//| grid 1x128    1x256   ./a parallel
//| grid 3200x128 416x256 ./a teams
//| grid 1000x128 416x256 ./a distribute 1000
//| grid 3200x128 416x256 ./a loop 0
//| grid 1x32     1x32    ./a loop 1
//| grid 32x32    32x32   ./a loop 1000
//| grid 3200x32  400x256 ./a loop 102400
//| grid 2048x64  416x256 ./a loop 131072
//| grid 3200x128 416x256 ./a loop 2097152
//| grid 7x50     7x50    ./a both 1000
//| grid 2x512    2x512   ./a limit 1000
//| grid 16x64    16x64   ./a threads 1000
//| grid 10x128   10x256  OMP_NUM_TEAMS=10 ./a teams
//| grid 5x50     5x50    OMP_NUM_TEAMS=5 ./a both 1000
//| grid 3200x128 416x256 OMP_NUM_TEAMS=100000 ./a teams
//| grid 3200x64  416x64  OMP_TEAMS_THREAD_LIMIT=64 ./a teams
//| grid 16x64    16x64   OMP_TEAMS_THREAD_LIMIT=64 ./a limit 1000
//| grid 32x32    32x32   OMP_THREAD_LIMIT=8 OMP_TEAM_LIMIT=2 ./a loop 1000
//| grid 125x8    125x8   LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT=8 ./a loop 1000
//| grid 16384x128 8192x256 LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT=0 ./a loop 2097152
//| grid 3200x128 208x256 LIBOMPTARGET_AMDGPU_TEAMS_PER_CU=2 ./a teams
//| # LLVM asks for 2147483647 teams here.
//| [ -n "$ON_STOCK" ] || grid 3200x128 416x256 LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT=0 ./a teams
#include "gpu.h"

#define IS(kind) !strcmp(argv[1], kind)

int main(int argc, char **argv) {
  int trips = argc > 2 ? atoi(argv[2]) : 1, *ran = calloc(trips + 1, sizeof *ran);
#pragma omp target data map(tofrom : ran[0:trips + 1])
  if (IS("serial")) {
#pragma omp target
    ran[0] = ON_DEVICE;
  } else if (IS("parallel")) {
#pragma omp target parallel
    if (omp_get_thread_num() == 0) ran[0] = ON_DEVICE;
  } else if (IS("teams")) {
#pragma omp target teams
    if (omp_get_team_num() == 0) ran[0] = ON_DEVICE;
  } else if (IS("distribute")) {
#pragma omp target teams distribute
    for (int i = 0; i < trips; i++) ran[i] += ON_DEVICE;
  } else if (IS("loop")) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < trips; i++) ran[i] += ON_DEVICE;
  } else if (IS("both")) {
#pragma omp target teams distribute parallel for num_teams(7) thread_limit(50)
    for (int i = 0; i < trips; i++) ran[i] += ON_DEVICE;
  } else if (IS("limit")) {
#pragma omp target teams distribute parallel for thread_limit(512)
    for (int i = 0; i < trips; i++) ran[i] += ON_DEVICE;
  } else if (IS("threads")) {
#pragma omp target teams distribute parallel for num_threads(64)
    for (int i = 0; i < trips; i++) ran[i] += ON_DEVICE;
  }
  for (int i = 0; i <= trips; i++) CHECK(ran[i] == (i < trips));
}
