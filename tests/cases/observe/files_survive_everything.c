// Reports stay valid JSON with odd names, threads, a fork, an error or a kill; ranks get their own files; bad paths warn.
// CLANG: 19
// NEEDS: python3 python3
// BUILD: $CC -O1 -g $SRC -o a
// RUN: embedded > count.py && LIBOMPTARGET_PROFILE=t.json LIBOMPTARGET_SUMMARY_JSON=s.json quiet ./a threads
// RUN: [ "$(python3 count.py t.json)" = '4000 4' ] && python3 -m json.tool s.json | grep -F 'odd \"\\\t\u00e9.c'
// RUN: LIBOMPTARGET_PROFILE=f.json quiet ./a fork && [ "$(python3 count.py f.json) $(python3 count.py f.*.json)" = '2 1 5 1' ]
// RUN: LIBOMPTARGET_PROFILE=e.json LIBOMPTARGET_SUMMARY=on fatal ./a error && says 'kernels: 3' && [ "$(python3 count.py e.json)" = '3 1' ]
// RUN: LIBOMPTARGET_PROFILE=k.json ends 137 0 0 ./a kill && python3 count.py k.json | grep '^[1-9]'
// RUN: for r in 0 1; do OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=$r LIBOMPTARGET_PROFILE=m.json LIBOMPTARGET_SUMMARY_JSON=s-%r quiet ./a || exit; done
// RUN: ls m.0.json m.1.json s-0 s-1 && [ ! -e m.json ]
// RUN: LIBOMPTARGET_PROFILE=/nowhere/t.json warns ./a threads && says /nowhere/t.json && LIBOMPTARGET_PROFILE=/dev/full warns ./a threads
// RUN: LIBOMPTARGET_PROFILE=/dev/stdout ./a threads | python3 count.py /dev/stdin && LIBOMPTARGET_PROFILE=/dev/null quiet ./a long
//| import json, sys
//| kernels = [event for event in json.load(open(sys.argv[1]))["traceEvents"] if event.get("cat") == "kernel"]
//| print(len(kernels), len({kernel["tid"] for kernel in kernels}))
#include "../check.h"
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void launch(int times);

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

int main(int count, char **words) {
  const char *mode = count > 1 ? words[1] : "";
  if (!strcmp(mode, "threads")) {
#pragma omp parallel num_threads(4)
    launch(1000);
  } else if (!strcmp(mode, "fork")) {
    launch(1);
    if (fork() == 0) launch(5), exit(0);
    wait(NULL);
    launch(1);
  } else if (!strcmp(mode, "error")) {
    launch(3);
#pragma omp target update device(99) to(count)
  } else if (!strcmp(mode, "kill")) {
    launch(5000);
    raise(SIGKILL);
  } else if (!strcmp(mode, "long")) {
    launch(1000);
    long before = peak_kib();
    launch(200000);
    CHECK(peak_kib() - before < 2048);
  } else {
    launch(1);
  }
}

#line 1 "odd \"\\\té.c"
static void launch(int times) {
  for (int ran = 0; times-- > 0; ran = 0) {
#pragma omp target map(tofrom : ran)
    ran = ON_DEVICE;
    CHECK(ran);
  }
}
