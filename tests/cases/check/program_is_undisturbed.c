// Protected pages and a second process change nothing for system calls, signals, threads, children or output.
// CLANG: 22
// BUILD: echo 'int puts(const char *); __attribute__((constructor)) void greet(void) { puts("0"); }' > greet.c
// BUILD: cc -shared -fPIC greet.c -o libgreet.so
// BUILD: $CC -O2 -g $SRC -o a $PREFIX/lib/libomptarget.so -L. -lgreet -Wl,-rpath,'$ORIGIN'
// RUN: embedded > script && bash script
//| . "$TESTS/cases/check/findings.sh"
//| IGNORED=unused-transfer
//| for scenario in system_calls structures_and_paths own_handler blocked_signals waits threads coroutine children; do
//|   clean ./a $scenario
//| done
//| checked 0 'note frequent-small-copies' ./a many_blocks
//| checked 66 stale-host-read ./a handler_hides_nothing
//| checked 139 '' ./a host_crashes
//| checked 0 unmapped-access ./a child_offloads
//| checked 5 '' ./a kernel_exits
//| prints 'last words'
//| checked 134 '' ./a kernel_aborts
//| checked 136 error ./a kernel_divides_by_zero
//| grep -q 'program_is_undisturbed.c:[0-9]*: .*arithmetic exception' err
//| clean ./a output
//| [ "$(xargs <out)" = '0 1 2 3 4 5' ]
//| [ "$(head -n -1 err | xargs)" = 'a b c' ]
//| omptarget run --check ./a output 2>err | xargs >out
//| prints '^0 1 2 3 4 5$'
//|
//| omptarget run --check ./a never_ends >out &
//| until worker=$(grep -x '[1-9][0-9]*' out); do sleep 0.02; done
//| [ $worker != $! ]
//| kill -KILL $!
//| wait $! || [ $? = 137 ]
//| while grep -qs '^State:\s[^Z]' /proc/$worker/status; do sleep 0.02; done
#include "scenarios.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { BYTES = N * sizeof(double) };

// After this, the host's pages of a mapped array are closed.
static double first_on_device(const double *values) {
  double first;
#pragma omp target map(from : first)
  first = values[0];
  return first;
}

static void *read_blocking(void *both) {
  struct { int from; double *into; } *job = both;
  CHECK(recv(job->from, job->into, BYTES, MSG_WAITALL) == BYTES);
  return NULL;
}

SCENARIO(system_calls) {
  double *values = numbers(2 * N), *later = values + N;
  struct iovec vector = {later, BYTES};
  FILE *stream = tmpfile();
  int file = fileno(stream), ends[2];
  CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
#define SUCCEEDS(call) CHECK(first_on_device(values) == 1 && (call) == BYTES)
#pragma omp target data map(to : values[0:2 * N])
  {
    SUCCEEDS(fwrite(later, 1, BYTES, stream));
    rewind(stream);
    SUCCEEDS(fread(later, 1, BYTES, stream));
    SUCCEEDS(write(file, later, BYTES));
    SUCCEEDS(pread(file, later, BYTES, 0));
    SUCCEEDS(writev(file, &vector, 1));
    SUCCEEDS(preadv(file, &vector, 1, 0));
    SUCCEEDS(syscall(SYS_pread64, file, later, BYTES, 0));
    // Kernels come and go while this call waits.
    struct { int from; double *into; } job = {ends[0], later};
    pthread_t reader;
    pthread_create(&reader, NULL, read_blocking, &job);
    for (int round = 0; round < 20; round++) first_on_device(values), usleep(500);
    double *news = numbers(N);
    SUCCEEDS(send(ends[1], news, BYTES, 0));
    pthread_join(reader, NULL);
  }
  CHECK(sum_of(later, N) == triangle(N));
}

// A program that maps all its state has the arguments of many calls in watched pages.
SCENARIO(structures_and_paths) {
  struct {
    double values[N];
    char path[16], text[4096];
    int ends[2], waiting;
    struct stat status;
    struct rusage usage;
    struct pollfd polled;
    struct iovec vector;
    struct msghdr message;
  } *all = calloc(1, sizeof *all);
  int ends[2];
  char letter = 'x';
  CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
  strcpy(all->path, ".");
  all->polled = (struct pollfd){ends[0], POLLIN};
  all->vector = (struct iovec){&letter, 1};
  all->message = (struct msghdr){.msg_iov = &all->vector, .msg_iovlen = 1};
#define AFTER_A_KERNEL(condition)                            \
  _Pragma("omp target update to(all[0:1])")                  \
  CHECK(first_on_device(all->values) == 0 && (condition))
#pragma omp target data map(to : all[0:1])
  {
    AFTER_A_KERNEL(fopen(all->path, "r"));
    AFTER_A_KERNEL(open(all->path, O_RDONLY) >= 0);
    AFTER_A_KERNEL(!stat(all->path, &all->status) && S_ISDIR(all->status.st_mode));
    AFTER_A_KERNEL(!fstat(ends[0], &all->status) && S_ISSOCK(all->status.st_mode));
    AFTER_A_KERNEL(getcwd(all->text, sizeof all->text) && all->text[0] == '/');
    AFTER_A_KERNEL(getrandom(all->text, 16, 0) == 16);
    AFTER_A_KERNEL(!pipe(all->ends) && all->ends[1] > all->ends[0]);
    AFTER_A_KERNEL(!getrusage(RUSAGE_SELF, &all->usage) && all->usage.ru_maxrss > 0);
    AFTER_A_KERNEL(sendmsg(ends[1], &all->message, 0) == 1);
    AFTER_A_KERNEL(poll(&all->polled, 1, 0) == 1 && all->polled.revents == POLLIN);
    AFTER_A_KERNEL(!ioctl(ends[0], FIONREAD, &all->waiting) && all->waiting == 1);
    letter = 0;
    AFTER_A_KERNEL(recvmsg(ends[0], &all->message, 0) == 1 && letter == 'x');
  }
}

static sigjmp_buf escape;
static volatile int *volatile expected;

static void handle(int signal, siginfo_t *info, void *context) {
  CHECK(info->si_addr == expected);
  siglongjmp(escape, 1);
}

static void set_handler(void) {
  static char stack[12 << 10];
  struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK}, old;
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigfillset(&action.sa_mask);
  CHECK(!sigaction(SIGSEGV, &action, &old) && old.sa_handler == SIG_DFL);
}

SCENARIO(own_handler) {
  double *values = numbers(N), *guarded = aligned_alloc(4096, BYTES);
  memset(guarded, 0, BYTES);
#pragma omp target data map(to : values[0:N], guarded[0:N])
  {
    first_on_device(values);
    set_handler();
    CHECK(sum_of(values, N) == triangle(N));
    for (int round = 0; round < 2; round++) {
      expected = round ? (int *)guarded : NULL;
      mprotect(guarded, 4096, PROT_NONE);
      first_on_device(values);
      if (!sigsetjmp(escape, 1)) *expected = 1, CHECK(!"the handler is called");
    }
  }
}

SCENARIO(handler_hides_nothing) {
  double *values = numbers(N);
  set_handler();
#pragma omp target map(to : values[0:N])
  values[100] = 0;
  keep = sum_of(values, N);
}

SCENARIO(blocked_signals) {
  double *values = numbers(N);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
#pragma omp target data map(to : values[0:N])
  {
    errno = EDOM;
    values[1] = sum_of(values, N);
    CHECK(errno == EDOM && first_on_device(values) == 1 && values[N - 1] == N);
  }
}

static double *written_by_handler;

static void write_mapped_data(int signal) { written_by_handler[N / 2] += signal == SIGUSR1; }

// A handler runs under the mask that its wait was given.
SCENARIO(waits) {
  double *values = written_by_handler = numbers(N), first = values[N / 2];
  sigset_t mask;
  sigfillset(&mask);
  pthread_sigmask(SIG_BLOCK, &mask, NULL);
  sigdelset(&mask, SIGUSR1);
  signal(SIGUSR1, write_mapped_data);
  struct epoll_event event;
  for (int wait = 0; wait < 4; wait++) {
#pragma omp target data map(to : values[0:N])
    {
      raise(SIGUSR1);
      int result = wait == 0   ? sigsuspend(&mask)
                   : wait == 1 ? ppoll(NULL, 0, NULL, &mask)
                   : wait == 2 ? pselect(0, NULL, NULL, NULL, NULL, &mask)
                               : epoll_pwait(epoll_create1(0), &event, 1, -1, &mask);
      CHECK(result == -1 && errno == EINTR);
    }
  }
  CHECK(values[N / 2] == first + 4);
}

SCENARIO(host_crashes) {
  double *values = numbers(N);
#pragma omp target data map(to : values[0:N])
  *expected = first_on_device(values);
}

static double *left_mapped;

static __attribute__((noinline)) void leave_a_local_mapped(void) {
  double values[4 * N] = {1};
  left_mapped = values;
#pragma omp target enter data map(to : values)
  CHECK(first_on_device(values) == 1);
}

static int descend(int depth) {
  volatile int frame[64] = {1};
  return depth ? descend(depth - 1) + frame[0] : 0;
}

static void run_coroutine(void) {
  leave_a_local_mapped();
  CHECK(descend(200) == 200);
#pragma omp target exit data map(release : left_mapped[0:4 * N])
}

// Its stack is a heap block, and later calls use the pages of a variable that is still mapped.
SCENARIO(coroutine) {
  ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, run_coroutine, 0);
  swapcontext(&caller, &coroutine);
}

SCENARIO(threads) {
  double *shared = numbers(16 * N);
#pragma omp target data map(to : shared[0:16 * N])
#pragma omp parallel num_threads(4)
  {
    double *own = numbers(N), *part = shared + N * (1 + omp_get_thread_num()) + 3;
#pragma omp target data map(own[0:N])
    for (int round = 0; round < 20; round++) {
#pragma omp target
      for (int i = 0; i < N; i++) own[i] += shared[0], part[i]++;
#pragma omp target update from(part[0:N])
      part[0]++, part[N - 1]++;
#pragma omp target update to(part[0:N])
      CHECK(sum_of(shared, N) == triangle(N));
    }
    CHECK(sum_of(own, N) == triangle(N) + 20 * N && part[0] == part - shared + 41);
  }
}

static void on_child(int signal) { keep++; }

SCENARIO(children) {
  double *values = numbers(N);
  int status;
  signal(SIGCHLD, on_child);
  omp_get_num_devices();
  // Before any device is used, a child can have its own.
  int is_child = !fork();
  CHECK(is_child || wait(&status) > 0 && status == 0);
#pragma omp target data map(to : values[0:N])
  {
    CHECK(first_on_device(values) == 1);
    // The worker is no child, and its start sends no signal.
    CHECK(wait(NULL) == -1 && errno == ECHILD && keep == !is_child);
    if (!fork()) exit(sum_of(values, N) != triangle(N));
    CHECK(wait(&status) > 0 && status == 0 && system("true") == 0 && first_on_device(values) == 1);
  }
  if (is_child) exit(0);
}

SCENARIO(child_offloads) {
  double *values = numbers(N);
  int status;
#pragma omp target data map(to : values[0:N])
  {
    // It has a copy of the device's data, and findings and a status of its own.
    if (!fork()) {
      double *unmapped = numbers(1);
#pragma omp target
      values[0] += unmapped[0];
      exit(first_on_device(values) != 2);
    }
    CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 66 && first_on_device(values) == 1);
  }
}

// More than a process can have mapped apart.
SCENARIO(many_blocks) {
  enum { ROWS = 34000 };
  double *cells = numbers(ROWS), **rows = malloc(ROWS * sizeof *rows), sum = 0;
  for (int row = 0; row < ROWS; row++) {
#pragma omp target enter data map(to : cells[row:1])
    rows[row] = omp_get_mapped_ptr(cells + row, 0);
  }
#pragma omp target map(to : rows[0:ROWS]) map(sum)
  for (int row = 0; row < ROWS; row++) sum += *rows[row];
  for (int row = 0; row < ROWS; row++) {
#pragma omp target exit data map(delete : cells[row:1])
  }
  CHECK(sum == triangle(ROWS));
}

SCENARIO(kernel_exits) {
#pragma omp target
  puts("last words"), exit(5);
}

SCENARIO(kernel_aborts) {
#pragma omp target
  abort();
}

// The instruction that loads the divisor, and so is being stepped, is the one that gets the signal.
SCENARIO(kernel_divides_by_zero) {
  int divisors[3] = {0};
#pragma omp target map(to : divisors)
  __asm__ volatile("idivl %0" : : "m"(divisors[1]) : "eax", "edx");
}

SCENARIO(output) {
  printf("1 "), fputs("a ", stderr);
#pragma omp target
  printf("%d ", 1 + ON_DEVICE), dprintf(2, "b ");
  printf("3\n"), fputs("c\n", stderr);
#pragma omp target
  printf("4\n");
  printf("5\n");
}

SCENARIO(never_ends) {
  int worker;
#pragma omp target map(from : worker)
  worker = getpid();
  printf("%d\n", worker), fflush(stdout);
#pragma omp target
  for (;;) pause();
}
