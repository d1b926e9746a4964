// Tasks that a deferred region creates are complete before its data is copied back.
// SECONDS: 10
#include "../check.h"
#include <unistd.h>

int main(void) {
  require_device_with_own_memory();
  enum { TASKS = 8 };
  int done[TASKS] = {0};
#pragma omp target map(tofrom : done) nowait
  for (int i = 0; i < TASKS; i++) {
#pragma omp task firstprivate(i) shared(done)
    {
      usleep(5000);
      done[i] = 1;
    }
  }
#pragma omp taskwait
  for (int i = 0; i < TASKS; i++) CHECK(done[i] == 1);
  return 0;
}
