// However a process ends, its summary and its profile are whole JSON, and have all but its last moment.
// CLANG: 22
// NEEDS: python3 python3
// BUILD: $CC -O1 -g $SRC -o a
// RUN: embedded > check.py && export LIBOMPTARGET_PROFILE=p.json LIBOMPTARGET_SUMMARY_JSON=s.json && ends 143 0 0 ./a term && python3 check.py 100 False
// RUN: export LIBOMPTARGET_PROFILE=p.json LIBOMPTARGET_SUMMARY_JSON=s.json && quiet ./a exec && python3 check.py 100 False
// RUN: export LIBOMPTARGET_PROFILE=p.json LIBOMPTARGET_SUMMARY_JSON=s.json && quiet ./a _exit && python3 check.py 100 True
// RUN: export LIBOMPTARGET_PROFILE=p.json LIBOMPTARGET_SUMMARY_JSON=s.json && quiet ./a pthread_exit && python3 check.py 100 True
// RUN: export LIBOMPTARGET_PROFILE=p.json LIBOMPTARGET_SUMMARY_JSON=s.json && ends 137 0 0 ./a hang && python3 check.py 100 False "$(place hang)"
// RUN: export LIBOMPTARGET_PROFILE=p.json LIBOMPTARGET_SUMMARY_JSON=s.json && for i in $(seq 12); do ends 137 0 0 ./a busy ${i}300 && python3 check.py any False || exit; done
// SECONDS: 90
//| import json, re, sys
//| profile = open("p.json").read()
//| # A kill at a random time may come while the file grows. Only the trailer may then be missing.
//| if sys.argv[1] == "any" and "\n]," not in profile and profile.endswith(" "):
//|     profile += "]}"
//| summary, events = json.load(open("s.json")), json.loads(profile)["traceEvents"]
//| counts = summary["total"]["kernels"], sum(event.get("cat") == "kernel" for event in events)
//| assert min(counts) > 0 if sys.argv[1] == "any" else counts == (100, 100), counts
//| assert str(summary["finished"]) == str(events[-1]["name"] == "exit") == sys.argv[2]
//| for place in sys.argv[3:]:
//|     (running,), (mark,) = summary["running"], [event for event in events if event.get("cat") == "running"]
//|     assert re.search(place, f"{running['file']}:{running['line']}") and re.search(place, mark["args"]["source"])
#include "../check.h"
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void regions(int count) {
  int x = 0;
  for (int i = 0; i < count; i++) {
#pragma omp target map(tofrom : x)
    x += ON_DEVICE;
  }
  CHECK(x == count);
}

// Waits for a save, and not for the clock. A failure to save ends at the case's time limit.
static void wait_for(const char *command) {
  while (system(command) != 0) usleep(20000);
}

static void *kill_later(void *microseconds) {
  if (microseconds) usleep(atoi(microseconds));
  else wait_for("grep -q '\"running\"' p.json && grep -A1 '\"running\"' s.json | grep -q '{'");
  raise(SIGKILL);
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t killer;
  regions(100);
  if (!strcmp(argv[1], "_exit")) _exit(0);
  if (!strcmp(argv[1], "pthread_exit")) pthread_exit(NULL);
  if (!strcmp(argv[1], "busy")) {
    pthread_create(&killer, NULL, kill_later, argv[2]);
    for (;;) regions(100);
  }
  wait_for("grep -q '\"kernels\": 100' s.json");
  if (!strcmp(argv[1], "term")) raise(SIGTERM);
  if (!strcmp(argv[1], "exec")) execlp("true", "true", NULL);
  pthread_create(&killer, NULL, kill_later, NULL);
#pragma omp target // hang
  for (;;) pause();
}
