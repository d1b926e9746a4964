// omp_get_mapped_ptr gives the pointer itself for the host, the device address if mapped, and NULL if not.
// CLANG: 16..
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int dev = omp_get_default_device(), host = omp_get_initial_device();
  int items[12] = {[6] = 66}, fetched = 0;
  CHECK(omp_get_mapped_ptr(items, dev) == NULL);
#pragma omp target data map(to : items[4:4])
  {
    items[6] = 0;
    int *inner = omp_get_mapped_ptr(&items[6], dev);
    CHECK(inner != NULL && inner != &items[6]);
    CHECK(omp_target_memcpy(&fetched, inner, sizeof fetched, 0, 0, host, dev) == 0 && fetched == 66);
    CHECK(omp_get_mapped_ptr(&items[8], dev) == NULL);
    CHECK(omp_get_mapped_ptr(&items[6], host) == &items[6]);
  }
  CHECK(omp_get_mapped_ptr(items, host) == items);
}
