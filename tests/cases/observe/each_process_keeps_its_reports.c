// Workers that are forked, started by a launcher or run one after another each keep their reports. A new job replaces them.
// CLANG: 19 22
// RUN: embedded > kernels.sh && LIBOMPTARGET_SUMMARY=1 LIBOMPTARGET_PROFILE=fork.json quiet ./a fork && says 'kernels: 20'
// RUN: [ "$(cat fork*.json | grep -c '"cat":"kernel"')" = 20 ]
// RUN: LIBOMPTARGET_SUMMARY_JSON=one.json quiet ./a launch './a 7' && [ "$(sh kernels.sh one*.json)" = 7 ]
// RUN: LIBOMPTARGET_SUMMARY_JSON=many.json quiet sh -c './a launch true; ./a 3; ./a 4; ./a launch true' && [ "$(sh kernels.sh many*.json)" = '3 4' ]
// RUN: for n in 5 6; do LIBOMPTARGET_SUMMARY_JSON=again.json quiet ./a $n; done && [ "$(sh kernels.sh again*.json)" = 6 ]
// RUN: quiet $PREFIX/bin/omptarget run --check --json found.json ./a launch './a 7' && [ "$(ls found*.json)" = found.json ] && ! grep 'no directive' found.json
//| for file; do grep -m1 '"kernels"' $file | tr -dc '0-9\n'; done | sort | xargs
#include "../check.h"
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int regions(int count) {
  int x = 0;
  for (int i = 0; i < count; i++) {
#pragma omp target map(tofrom : x)
    x += ON_DEVICE;
  }
  return x != count;
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "launch")) return system(argv[2]) != 0;
  if (strcmp(argv[1], "fork")) return regions(atoi(argv[1]));
  if (fork() == 0) _exit(regions(20));
  int status;
  wait(&status);
  return status != 0;
}
