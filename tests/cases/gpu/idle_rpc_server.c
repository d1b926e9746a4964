// The RPC server's thread stops polling soon after the last kernel, and an image with no client has no such thread.
// CLANG: 19
// BUILD: $CC -O2 -DRPC $SRC -o a && $CC -O2 $SRC -o plain
// RUN: quiet ./a && quiet ./plain
#ifdef RPC
#include "rpc_client.h"
#else
#include "gpu.h"
#endif

// How often the server's thread has gone to sleep or been preempted, or -1 if there is no such thread.
static long server_switches(void) {
  char command[200];
  long count = -1;
  sprintf(command, "cat /proc/%d/task/*/status 2> /dev/null | awk '/^Name/ { is = /omptarget-rpc/ } is && /ctxt_switches/ { n += $2 } END { print n }'", getpid());
  FILE *answer = popen(command, "r");
  CHECK(answer && fscanf(answer, "%ld", &count) != 0 && pclose(answer) == 0);
  return count;
}

int main(void) {
  require_device_with_own_memory();
#ifdef RPC
#pragma omp target
  say("served");
  // A thread that still polls has a new count each time, and then this never ends.
  for (long before = -1, now; (now = server_switches()) != before; before = now) usleep(300000);
  CHECK(server_switches() > 0);
#else
  CHECK(server_switches() == -1);
#endif
}
