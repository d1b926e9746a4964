// When a map reads past its array, the program's SIGSEGV handler can fork a helper, as backtrace printers do.
// The copy may be made under a lock, outside it, or by several threads.
// CLANG: 22
// SECONDS: 20
// RUN: for pages in 2 1000 8000; do for directive in region update; do LIBOMPTARGET_SUMMARY=1 ends 7 0 0 ./a $pages $directive && ends 7 0 0 ./a $pages $directive || exit; done; done
#include "../check.h"
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void on_fault(int number) {
  int status = 0;
  if (fork() == 0) _exit(7);
  wait(&status);
  _exit(WEXITSTATUS(status));
}

int main(int argc, char **argv) {
  require_device_with_own_memory();
  long page = sysconf(_SC_PAGESIZE), size = atoi(argv[1]) * page;
  char *array = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(array + size - page, page, PROT_NONE);
  signal(SIGSEGV, on_fault);
  if (argv[2][0] == 'u') {
#pragma omp target enter data map(alloc : array[0 : size])
#pragma omp target update to(array[0 : size])
  } else {
#pragma omp target map(to : array[0 : size])
    array[0] = 1;
  }
}
