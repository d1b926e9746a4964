// A child can use a GPU that its parent has not. After that it can exit, and offloading is an error that names fork.
// CLANG: 19
// RUN: ends 0 1 0 ./a && says fork
#include "gpu.h"
#include <sys/wait.h>

static void nothing(void) {}

static int status_of_child(void (*work)(void)) {
  pid_t child = fork();
  if (child == 0) work(), exit(0);
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(void) {
  CHECK(status_of_child(require_device_with_own_memory) == 0);
  int kept = 1;
#pragma omp target data map(tofrom : kept)
  {
#pragma omp target map(alloc : kept)
    kept += ON_DEVICE;
    CHECK(status_of_child(nothing) == 0);
    CHECK(status_of_child(require_device_with_own_memory) == 134);
#pragma omp target map(alloc : kept)
    kept += ON_DEVICE;
  }
  CHECK(kept == 3);
}
