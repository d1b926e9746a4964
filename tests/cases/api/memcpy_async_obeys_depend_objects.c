// omp_target_memcpy_async waits for earlier tasks named by its depend objects and holds back later ones.
// CLANG: 18..
#include "../check.h"
#include <unistd.h>

int main(void) {
  require_device_with_own_memory();
  enum { N = 512 };
  int dev = omp_get_default_device(), host = omp_get_initial_device();
  int source[N] = {0}, result[N] = {0}, token = 0;
  int *device = omp_target_alloc(sizeof source, dev);
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_depend_t order;
#pragma omp depobj(order) depend(inout : token)
#pragma omp task depend(inout : token) shared(source)
    {
      usleep(100000);
      for (int i = 0; i < N; i++)
        source[i] = i;
    }
    CHECK(omp_target_memcpy_async(device, source, sizeof source, 0, 0, dev, host, 1, &order) == 0);
#pragma omp target is_device_ptr(device) depend(inout : token) nowait
    for (int i = 0; i < N; i++)
      device[i] += ON_DEVICE;
    CHECK(omp_target_memcpy_async(result, device, sizeof result, 0, 0, host, dev, 1, &order) == 0);
#pragma omp taskwait
#pragma omp depobj(order) destroy
  }
  for (int i = 0; i < N; i++)
    CHECK(result[i] == i + 1);
  omp_target_free(device, dev);
}
