// A program whose signal handler calls exit ends, with its reports, wherever the signal finds it.
// CLANG: 22
// RUN: for i in $(seq 10); do quiet timeout -s KILL 8 ./a || exit; done
// RUN: for i in $(seq 20); do LIBOMPTARGET_PROFILE=p.json quiet timeout -s KILL 8 ./a && grep -q '"exit"' p.json || exit; done
// RUN: for i in $(seq 40); do LIBOMPTARGET_SUMMARY=1 quiet timeout -s KILL 8 ./a && says 'kernels: [0-9]{3}' || exit; done
// RUN: for i in $(seq 10); do LIBOMPTARGET_ADVISE=1 quiet timeout -s KILL 8 ./a && says 'omptarget: advice' || exit; done
// SECONDS: 120
#include "../check.h"
#include <signal.h>
#include <sys/time.h>

static void leave(int number) { exit(0); }

int main(void) {
  require_device_with_own_memory();
  for (int x = 0;;) {
#pragma omp target map(tofrom : x)
    x++;
    if (x == 100) {
      signal(SIGALRM, leave);
      setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
    }
  }
}
