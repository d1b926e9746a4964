// The thread that starts a link of a chain also waits for it, and so can start the next at once. Polling would hand
// the task from one helper thread to another while the GPU is idle.
// CLANG: 19 22
// SIMULATED: record ./a && called 0 'cuStreamQuery|hsa_signal_load.*' chain
// SIMULATED: LIBOMP_NUM_HIDDEN_HELPER_THREADS=1 record ./a && calls_in chain | grep -E 'cuStreamQuery|hsa_signal_load' >polls
#include "gpu.h"

int main(void) {
  int count = 0;
#pragma omp target enter data map(to : count)
  section("chain");
  for (int link = 0; link < 10; link++) {
#pragma omp target map(alloc : count) nowait depend(inout : count)
    count += ON_DEVICE;
#pragma omp target update from(count) nowait depend(inout : count)
  }
#pragma omp taskwait
  section("end");
  CHECK(count == 10);
}
