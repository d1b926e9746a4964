// Signal handlers, system calls on watched memory, many teams and very many mappings work under the checker.
// CLANG: 22
// BUILD: $CC -O1 -g $SRC -o a -pthread
// SECONDS: 60
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| IGNORED='unused-transfer|frequent-small-copies|duplicate-transfer'
//| for scenario in handler_inside_malloc rare_system_calls child_with_mapped_arguments all_teams usable_size; do
//|   clean ./a $scenario
//| done
//| checked 0 note ./a very_many_mappings
//| says 'very many small mappings'
#define _GNU_SOURCE
#include "scenarios.h"
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t *ticks;
static void tick(int signal) { ticks[2048]++; }
static void *idle(void *nothing) { return nothing; }

SCENARIO(handler_inside_malloc) {
  // With a second thread, malloc takes its lock.
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, idle, NULL) && !pthread_join(thread, NULL));
  int *data = calloc(N, sizeof *data);
  ticks = data;
  signal(SIGALRM, tick);
#pragma omp target data map(to : data[0:N])
  for (int round = 0; round < 300; round++) {
#pragma omp target update to(data[0:N])
    int before = ticks[2048];
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 300}}, NULL);
    while (ticks[2048] == before) {
      void *volatile block = malloc(round % 2 ? 2000 : 5000);
      free(block);
    }
  }
}

// Each call gets a small heap block that a kernel has just had, and that is therefore protected.
#define ON_WATCHED(type, call)                                \
  do {                                                        \
    type *it = calloc(1, sizeof *it);                         \
    char *bytes = (char *)it;                                 \
    _Pragma("omp target data map(to : bytes[0:sizeof *it])") { \
      _Pragma("omp target") keep_on_device(bytes);            \
      CHECK((call) >= 0);                                     \
    }                                                         \
  } while (0)

#pragma omp declare target
static void keep_on_device(volatile char *bytes) { (void)*bytes; }
#pragma omp end declare target

SCENARIO(rare_system_calls) {
  struct two { int ends[2]; };
  ON_WATCHED(struct utsname, uname(it));
  ON_WATCHED(struct statfs, statfs(".", it));
  ON_WATCHED(struct two, socketpair(AF_UNIX, SOCK_STREAM, 0, it->ends));
  ON_WATCHED(struct itimerval, getitimer(ITIMER_REAL, it));
  ON_WATCHED(struct timespec, clock_gettime(CLOCK_PROCESS_CPUTIME_ID, it));
  ON_WATCHED(struct timeval, select(0, NULL, NULL, NULL, it));
  ON_WATCHED(cpu_set_t, sched_getaffinity(0, sizeof *it, it));
  ON_WATCHED(struct utsname, syscall(SYS_uname, it));
}

SCENARIO(child_with_mapped_arguments) {
  char *name = strdup("true");
  pid_t child;
  int status;
#pragma omp target data map(to : name[0:5])
  {
#pragma omp target
    keep_on_device(name);
    CHECK(!posix_spawnp(&child, "true", NULL, NULL, (char *[]){name, NULL}, NULL));
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
}

SCENARIO(all_teams) {
  double partial[256], sum = 0;
#pragma omp target data map(alloc : partial)
  {
#pragma omp target teams num_teams(256) thread_limit(1)
    partial[omp_get_team_num()] = 1;
#pragma omp target map(sum)
    for (int team = 0; team < 256; team++) sum += partial[team];
  }
  CHECK(sum == 256);
}

SCENARIO(usable_size) {
  char *bytes = malloc(9);
  size_t size = malloc_usable_size(bytes);
#pragma omp target map(from : bytes[0:size])
  for (size_t at = 0; at < size; at++) bytes[at] = 1;
  CHECK(bytes[size - 1] == 1);
}

SCENARIO(very_many_mappings) {
  enum { ROWS = 40000 };
  double **rows = malloc(ROWS * sizeof *rows);
  for (int row = 0; row < ROWS; row++) rows[row] = numbers(1 + row % 50);
#pragma omp target enter data map(to : rows[0:ROWS])
  for (int row = 0; row < ROWS; row++) {
#pragma omp target enter data map(to : rows[row][0:1 + row % 50])
  }
#pragma omp target teams distribute parallel for
  for (int row = 0; row < ROWS; row++) rows[row][row % 50] = -row;
  for (int row = 0; row < ROWS; row++) {
#pragma omp target exit data map(from : rows[row][0:1 + row % 50])
    CHECK(sum_of(rows[row], 1 + row % 50) == triangle(row % 50) - row);
  }
#pragma omp target exit data map(delete : rows[0:ROWS])
}
