// After fork, a child can exit or offload on its own copy of the device data, and the parent is unaffected.
// Not clang 16: its libomp fails an assertion when a forked child calls exit().
// CLANG: 14 15 19 22
// SECONDS: 10
#include "../check.h"
#include <sys/wait.h>
#include <unistd.h>

#pragma omp declare target
int global = 0;
#pragma omp end declare target
static int mapped;

static int bump(void) {
  int seen = -1;
#pragma omp target map(tofrom : mapped, seen)
  if (!omp_is_initial_device()) seen = ++global * 1000 + ++mapped;
  return seen;
}

int main(void) {
#pragma omp target enter data map(to : mapped)
  for (int round = 1; round <= 20; round++) {
    CHECK(bump() == round * 1001);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
      alarm(3);
      if (round % 2) CHECK(bump() == (round + 1) * 1001);
      exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  CHECK(mapped == 0 && global == 0);
#pragma omp target exit data map(from : mapped)
  CHECK(mapped == 20);
}
