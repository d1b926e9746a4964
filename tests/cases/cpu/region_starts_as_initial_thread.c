// A region is run by an initial thread of its own, even when a thread of a host parallel region starts it.
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
#pragma omp parallel num_threads(2)
  {
    int number = -1, size = -1, level = -1, in_parallel = -1;
#pragma omp target map(from : number, size, level, in_parallel)
    {
      number = omp_get_thread_num();
      size = omp_get_num_threads();
      level = omp_get_level();
      in_parallel = omp_in_parallel();
    }
    CHECK(number == 0);
    CHECK(size == 1);
    CHECK(level == 0);
    CHECK(!in_parallel);
  }
  return 0;
}
