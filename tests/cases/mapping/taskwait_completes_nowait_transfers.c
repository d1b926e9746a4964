// Deferred updates and regions have finished when the taskwait that follows them returns.
// CLANG: 13..
// MISTAKE: stale-device-read
#include "../check.h"
#include <string.h>

int main(void) {
  require_device_with_own_memory();
  enum { N = 4096 };
  int *data = calloc(N, sizeof *data);
#pragma omp target enter data map(alloc : data[0:N])
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int round = 1; round <= 50; round++) {
    for (int i = 0; i < N; i++)
      data[i] = round + i;
#pragma omp target update to(data[0:N]) nowait
#pragma omp taskwait
    memset(data, 0, N * sizeof *data);
#pragma omp target map(alloc : data[0:N]) nowait
    for (int i = 0; i < N; i++)
      data[i] += ON_DEVICE;
#pragma omp taskwait
    CHECK(data[N - 1] == 0);
#pragma omp target update from(data[0:N]) nowait
#pragma omp taskwait
    for (int i = 0; i < N; i++)
      CHECK(data[i] == round + i + 1);
  }
#pragma omp target exit data map(delete : data[0:N])
}
