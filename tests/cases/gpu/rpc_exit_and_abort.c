// A kernel's exit or abort ends the program there, whether or not the kernel ends. No output and no report is lost.
// DEVICES: cuda amdgpu virtual
// CLANG: 22
// BUILD: $CC -O2 $SRC -o a
// RUN: for how in ends spins nowait; do ends 42 0 0 ./a exit $how && [ "$(xargs < out)" = 'host device quick' ] || exit; done
// RUN: ulimit -c 0; ends 134 0 0 ./a abort ends && [ "$(xargs < out)" = 'host device' ]
// RUN: LIBOMPTARGET_SUMMARY=1 ends 42 0 0 ./a exit ends && says 'kernels: 1;'
// SIMULATED: on_stock ends 42 0 0 ./a exit spins && grep -x quick out
#include "rpc_client.h"

#pragma omp declare target
static void end_program(int function, int spins) {
  say("device");
  Port port = open_port(LIBC(function), 1);
  send_words(&port, 0, 0, 0);
  receive(&port);
  send_words(&port, 42, 0, 0);
  close_port(&port);
  for (volatile int forever = spins; forever;) {}
}
#pragma omp end declare target

static void quick(void) { dprintf(STDOUT_FILENO, "quick\n"); }

int main(int argc, char **argv) {
  int function = strcmp(argv[1], "exit") ? ABORT : EXIT, spins = !strcmp(argv[2], "spins");
  at_quick_exit(quick);
  require_device_with_own_memory();
  puts("host");
  if (!strcmp(argv[2], "nowait")) {
#pragma omp target nowait
    end_program(function, 0);
#pragma omp taskwait
  } else {
#pragma omp target
    end_program(function, spins);
  }
  _Exit(0);
}
