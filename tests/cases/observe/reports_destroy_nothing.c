// A report never erases a log, enters a file of the program's, or ends the program when it cannot be written.
// CLANG: 22
// NEEDS: python3 python3
// RUN: echo earlier >log && LIBOMPTARGET_SUMMARY_JSON=/dev/stdout ./a 1 >>log && [ "$(head -2 log | xargs)" = 'earlier result 1' ] && tail -n +3 log | python3 -m json.tool | grep '"kernels": 1'
// RUN: echo earlier >log && LIBOMPTARGET_PROFILE=/dev/stderr ./a 1 2>>log && [ "$(head -1 log)" = earlier ] && tail -n +2 log | python3 -m json.tool | grep '"kernel"'
// RUN: echo earlier >log && LIBOMPTARGET_SUMMARY_JSON=log ./a 1 >>log && grep earlier log && grep 'result 1' log
// RUN: echo earlier >log && $PREFIX/bin/omptarget run --check --json /dev/stdout ./a 1 >>log && grep earlier log && [ "$(grep -c '"errors"' log)" = 1 ]
// RUN: echo input >data && LIBOMPTARGET_PROFILE=data warns ./a 1 <data && says 'open for reading' && [ "$(cat data)" = input ]
// RUN: ulimit -f 200 && LIBOMPTARGET_PROFILE=p.json warns ./a 5000 && grep 'result 5000' out && python3 -m json.tool p.json | grep -c '"kernel"'
// RUN: { LIBOMPTARGET_PROFILE=/dev/fd/3 warns ./a 5000 && touch survived; } 3>&1 | head -c 10 && ls survived
// RUN: LIBOMPTARGET_PROFILE=p.json LIBOMPTARGET_SUMMARY_JSON=s.json quiet ./a 1000 daemon && [ -z "$(cat results)" ] && grep '"kernels": 2000' s.json
// RUN: [ "$(python3 -m json.tool p.json | grep -c '"kernel"')" = 2000 ]
#include "../check.h"
#include <fcntl.h>
#include <unistd.h>

static int regions(int count) {
  int x = 0;
  for (int i = 0; i < count; i++) {
#pragma omp target map(tofrom : x)
    x += ON_DEVICE;
  }
  CHECK(x == count);
  return x;
}

int main(int argc, char **argv) {
  printf("result %d\n", regions(atoi(argv[1])));
  fflush(stdout);
  if (argc > 2) {
    // Every number that a report may have had now belongs to the program.
    for (int descriptor = 3; descriptor < 900; descriptor++) close(descriptor);
    int own = open("results", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (int descriptor = own + 1; descriptor < 710; descriptor++) dup2(own, descriptor);
    regions(atoi(argv[1]));
  }
}
