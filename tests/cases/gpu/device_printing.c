// What a kernel gives to CUDA's own printf appears, also from the program's last region if that has nowait.
// The driver prints at a wait, and not when a stream is polled.
// CLANG: 19 22
// DEVICES: cuda virtual
// RUN: quiet ./a && [ "$(xargs < out)" = 'awaited 1 nowait 1' ]
// SIMULATED: record ./a && calls_in nowait | tail -n 1 | grep -xE 'cu(Stream|Event)Synchronize'
#include "gpu.h"

int main(void) {
#pragma omp target
  printf("awaited %d\n", ON_DEVICE);
  section("nowait");
#pragma omp target nowait
  printf("nowait %d\n", ON_DEVICE);
#pragma omp taskwait
  section("exit");
}
