// A very large copy of ordinary memory goes in pieces on several threads, and keeps its place among the copies and the
// kernel of its construct. Memory that anybody has pinned is one copy, and so is any for a thread with one core.
// CLANG: 19 22
// DEVICES: cuda
// BUILD: $CC -O2 -I$CUDA/include $SRC -o a -ldl
// RUN: quiet ./a
// SECONDS: 60
// SIMULATED: record ./a && called 65 cuMemcpyHtoDAsync pageable && called 65 cuMemcpyDtoHAsync pageable
// SIMULATED: helpers=$(($(nproc) < 4 ? $(nproc) - 1 : 3)); called $((2 * helpers)) cuCtxSetCurrent pageable # once in each new thread
// SIMULATED: called 0 'cuMemAllocHost|cuStreamCreate' again && called 2 'cuMemcpy.*' pinned && called 2 'cuMemcpy.*' bound
// SIMULATED: for call in cuMemcpyHtoDAsync:9 cuMemcpyDtoHAsync:9 cuStreamSynchronize:9; do SIM_FAIL=$call fatal ./a && says ${call%:*} || exit; done
#include "cuda_driver.h"
#include <sched.h>

// A little over 64 pieces.
enum { N = (64 << 18) + 3 };

static void round_trip(const char *name, unsigned *data) {
  for (int i = 0; i < N; i++) data[i] = i;
  data[-1] = data[N] = 7;
  section(name);
#pragma omp target teams distribute parallel for map(data[:N])
  for (int i = 0; i < N; i++) data[i] += ON_DEVICE;
  section("between");
  for (int i = 0; i < N; i++) CHECK(data[i] == i + 1);
  CHECK(data[-1] == 7 && data[N] == 7);
}

// The attached pointer is written after the upload that holds it, and the download comes after the kernel.
static void with_other_work(void) {
  static struct { unsigned head[N], *cell, tail[N]; } both;
  unsigned cell = 5;
  both.cell = &cell, both.head[N - 1] = 1, both.tail[0] = 2;
#pragma omp target map(both, both.cell[:1]) nowait
  both.tail[N - 1] = both.head[N - 1] + both.tail[0] + (*both.cell)++ * ON_DEVICE;
#pragma omp taskwait
  CHECK(both.tail[N - 1] == 8 && cell == 6 && both.cell == &cell);
}

int main(void) {
  const size_t size = (N + 2) * sizeof(unsigned);
  unsigned *plain = malloc(size), *locked;
  cpu_set_t cores;
  CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > 1);
  round_trip("first", plain + 1);
  round_trip("pageable", plain + 1);
  round_trip("again", plain + 1);
  with_other_work();

  enter_first_gpu();
  CU_OK(cuMemAllocHost, (void **)&locked, size);
  round_trip("pinned", locked + 1);

  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
  round_trip("bound", plain + 1);
}
