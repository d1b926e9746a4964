// A worksharing loop in a device function binds to the region's own team, not to the host team that launched it.
// SECONDS: 10
#include "../check.h"

enum { LENGTH = 100 };

#pragma omp declare target
static void fill(int *values) {
#pragma omp for
  for (int i = 0; i < LENGTH; i++) values[i] = i + 1;
}
#pragma omp end declare target

int main(void) {
  require_device_with_own_memory();
#pragma omp parallel num_threads(2)
  {
    int values[LENGTH] = {0};
#pragma omp target map(tofrom : values)
    fill(values);
    for (int i = 0; i < LENGTH; i++) CHECK(values[i] == i + 1);
  }
  return 0;
}
