// Nonsense values in LIBOMPTARGET_* and OMP_* variables do not stop a program from running on the device.
// RUN: ./a LIBOMPTARGET_{INFO,DEBUG,MEMORY_MANAGER_THRESHOLD,HEAP_SIZE,STACK_SIZE,SHARED_MEMORY_SIZE,MAP_FORCE_ATOMIC,LOCK_MAPPED_HOST_BUFFERS} OMP_{TARGET_OFFLOAD,DEFAULT_DEVICE,NUM_TEAMS,TEAMS_THREAD_LIMIT}
#include "../check.h"
#include <sys/wait.h>
#include <unistd.h>

static void offload(void) {
  int in = 20, out = -1;
#pragma omp target device(0) map(to : in) map(tofrom : out)
  if (!omp_is_initial_device()) out = ++in;
  CHECK(in == 20 && out == 21);
}

int main(int argc, char **argv) {
  if (argc == 1) return offload(), 0;
  const char *values[] = {"", "banana", "-3", "99999999999999999999999", "\xff\xfe%s%n"};
  for (int i = 1; i < argc; i++)
    for (int v = 0; v < 5; v++) {
      pid_t child = fork();
      CHECK(child >= 0);
      if (child == 0) {
        setenv(argv[i], values[v], 1);
        execl(argv[0], argv[0], (char *)NULL);
        _exit(127);
      }
      int status;
      CHECK(waitpid(child, &status, 0) == child);
      if (status) return fprintf(stderr, "%s='%s': wait status %d\n", argv[i], values[v], status), 1;
    }
}
