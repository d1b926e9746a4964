// A deferred region is run by an initial thread of its own: a worksharing loop in it runs whole.
// SECONDS: 10
#include "../check.h"

enum { LENGTH = 100 };

#pragma omp declare target
static void fill(int *values) {
#pragma omp for nowait
  for (int i = 0; i < LENGTH; i++) values[i] = i + 1;
}
#pragma omp end declare target

int main(void) {
  require_device_with_own_memory();
  int values[LENGTH] = {0}, number = -1, size = -1;
#pragma omp target map(tofrom : values) map(from : number, size) nowait
  {
    fill(values);
    number = omp_get_thread_num();
    size = omp_get_num_threads();
  }
#pragma omp taskwait
  for (int i = 0; i < LENGTH; i++) CHECK(values[i] == i + 1);
  CHECK(number == 0 && size == 1);
  return 0;
}
