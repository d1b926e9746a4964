// One host buffer can be associated with changing parts of a device block, which disassociating never frees.
// CLANG: 13..
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  enum { SLOTS = 50 };
  int dev = omp_get_default_device(), host = omp_get_initial_device();
  long window[4] = {0}, all[SLOTS][4];
  long *pool = omp_target_alloc(sizeof all, dev);
  for (int slot = 0; slot < SLOTS; slot++) {
    CHECK(omp_target_associate_ptr(window, pool, sizeof window, slot * sizeof window, dev) == 0);
    CHECK(omp_target_associate_ptr(window, pool, sizeof window, slot * sizeof window, dev) == 0);
    CHECK(omp_target_is_present(window, dev));
#pragma omp target map(tofrom : window)
    for (int i = 0; i < 4; i++)
      window[i] = ON_DEVICE ? 4 * slot + i + 1 : 0;
    CHECK(window[3] == 0);
    CHECK(omp_target_disassociate_ptr(window, dev) == 0);
    CHECK(!omp_target_is_present(window, dev));
  }
  CHECK(omp_target_memcpy(all, pool, sizeof all, 0, 0, host, dev) == 0);
  for (int i = 0; i < 4 * SLOTS; i++)
    CHECK(all[i / 4][i % 4] == i + 1);
  omp_target_free(pool, dev);
}
