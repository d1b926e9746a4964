// Data mapped with LLVM's ompx_hold modifier stays present through delete until its region ends.
// CLANG: 14..
// MISTAKE: stale-host-read
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int dev = omp_get_default_device();
  int tally[3] = {1, 2, 3};
#pragma omp target data map(ompx_hold, tofrom : tally)
  {
#pragma omp target enter data map(alloc : tally)
#pragma omp target map(alloc : tally)
    tally[1] += ON_DEVICE ? 20 : 0;
#pragma omp target exit data map(delete : tally)
#pragma omp target exit data map(from : tally)
    CHECK(omp_target_is_present(tally, dev));
    CHECK(tally[1] == 2);
  }
  CHECK(tally[1] == 22);
  CHECK(!omp_target_is_present(tally, dev));
}
