// Once warm, constructs and memory routines allocate nothing from the heap and make no system call.
// BUILD: $CC -O1 $SRC -o a -rdynamic
#include "../check.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// The program's allocator is every library's.
static long allocations;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), *__libc_memalign(size_t, size_t);
void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return allocations++, __libc_realloc(block, size); }
int posix_memalign(void **block, size_t alignment, size_t size) {
  return allocations++, (*block = __libc_memalign(alignment, size)) ? 0 : 12;
}

// From here on any system call but the last ends the process with SIGSYS.
static void forbid_system_calls(void) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

#pragma omp declare target
long launches;
#pragma omp end declare target

static double resident[100], large[1 << 16];

static void round_of_everything(int round) {
  int fresh[16] = {0}, private[4] = {1}, size = 1 + round % 16;
  struct { double *values; int count; } holder = {large, size};
#pragma omp target
  launches += ON_DEVICE;
#pragma omp target map(resident) map(fresh[:size]) firstprivate(private)
  launches += ON_DEVICE * private[0], fresh[0] = 1;
#pragma omp target map(holder, holder.values[:1 << 16])
  launches += ON_DEVICE, holder.values[0] += fresh[0];
#pragma omp target update to(resident[:size])
#pragma omp target enter data map(to : fresh)
#pragma omp target exit data map(from : fresh)
  void *block = omp_target_alloc(100 * size, 0);
  omp_target_memcpy(block, fresh, sizeof fresh, 0, 0, 0, omp_get_initial_device());
  omp_target_free(block, 0);
}

int main(void) {
  enum { WARM = 32, ROUNDS = 1000 };
#pragma omp target enter data map(to : resident)
  for (int round = 0; round < WARM; round++) round_of_everything(round);
  const long before = allocations;
  CHECK(before > 0);
  forbid_system_calls();
  for (int round = WARM; round < ROUNDS; round++) round_of_everything(round);
#pragma omp target update from(launches)
  syscall(SYS_exit_group, allocations != before ? 2 : launches != 3 * ROUNDS || large[0] != ROUNDS ? 3 : 0);
}
