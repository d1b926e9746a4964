// The GPU gets the same images, environments, grids and parameters as from LLVM's runtime of the same release.
// On AMD, LLVM leaves LIBOMPTARGET_SHARED_MEMORY_SIZE out of the implicit arguments, so it is no guide there.
// CLANG: 16 19
// BUILD: $CXX -O2 -fopenmp-version=51 $SRC -o a
// GPUS: 2
// SIMULATED: same_as_stock ./a
// SIMULATED: OMP_DEFAULT_DEVICE=1 LIBOMPTARGET_DEVICE_RTL_DEBUG=1 LIBOMPTARGET_SHARED_MEMORY_SIZE=$(by_gpu 256 0) same_as_stock ./a
#include "gpu.h"

// LLVM 16 sizes the grid of a short loop differently from its successors, which omptarget follows.
#if __clang_major__ < 17
#define GRID num_teams(8) thread_limit(128)
#else
#define GRID
#endif

#pragma omp declare target
int counter = 7;
struct Built {
  volatile int on_device;
  Built() : on_device(ON_DEVICE) {}
  ~Built() { on_device = 0; }
};
Built built;
#pragma omp end declare target

#if __clang_major__ >= 18
int twice(int x) { return 2 * x; }
int thrice(int x) { return 3 * x; }
#pragma omp declare target to(twice, thrice) indirect
#endif

int main() {
  enum { N = 1000 };
  static long values[N];
  long by_value = 3, sum = 0;
  double scale = 1.5, most = 0;
  int seen = 0;
#pragma omp target
  {}
#pragma omp target map(from : seen)
  seen = built.on_device * ++counter;
  CHECK(seen == 8);
#pragma omp target data map(tofrom : values)
  {
#pragma omp target teams distribute parallel for GRID firstprivate(by_value, scale)
    for (int i = 0; i < N; i++) values[i] = by_value * i * (long)(2 * scale);
#pragma omp target teams distribute parallel for GRID reduction(+ : sum) reduction(max : most)
    for (int i = 0; i < N; i++) sum += values[i], most = values[i] > most ? values[i] : most;
    long *inner = values + 10;
#pragma omp target teams distribute parallel for num_teams(7) thread_limit(64) ompx_dyn_cgroup_mem(1024) nowait
    for (int i = 0; i < 100; i++) inner[i] = -1;
#pragma omp taskwait
  }
  CHECK(sum == 9 * 499500 && most == 9 * 999 && values[9] == 81 && values[10] == -1);
}
