// `taskwait` and `barrier` in a region do not wait for the host's tasks, even in serial code.
// CLANG: 19 22
// SECONDS: 10
#include "../check.h"
#include <sched.h>

int main(void) {
  require_device_with_own_memory();
  // A host device can reach this, so the first region lasts until the second has ended.
  int is_released = 0, *release = &is_released, done = 0;
#pragma omp target is_device_ptr(release) nowait
  while (!__atomic_load_n(release, __ATOMIC_ACQUIRE)) sched_yield();
#pragma omp target map(tofrom : done)
  {
#pragma omp task shared(done)
    done = 1;
#pragma omp taskwait
#pragma omp barrier
  }
  __atomic_store_n(release, 1, __ATOMIC_RELEASE);
#pragma omp taskwait
  CHECK(done);
}
