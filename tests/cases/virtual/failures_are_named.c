// A kernel that goes wrong is reported with its name, its team and thread, and its line. None hangs.
// BUILD: $CC -gline-tables-only $SRC -o a
// RUN: fatal ./a host && says "not this GPU's memory, by thread 5 of team 2 at .*$(place host)" 'kernel .*main'
// RUN: fatal ./a poison && says 'pointer that (was never written|is misaligned or no address)' "$(place poison)"
// RUN: fatal ./a trap && says "a trap, by thread 5 of team 2 at .*$(place trap)" && grep -x 'before the trap' out
// RUN: fatal ./a assert && grep -aq 'number != 5' out err
// RUN: fatal ./a barrier && says 'deadlock.*barrier 3.*by thread 5 of team 2' "$(place barrier)"
// RUN: LIBOMPTARGET_VIRTUAL_GPU_PATIENCE=1 fatal ./a spin && says deadlock
// RUN: fatal ./a lacking && says 'llvm.nvvm.read.ptx.sreg.pm0.*lacks' "$(place lacking)"
// RUN: fatal ./a free && says 'already free' "$(place free)"
// RUN: fatal ./a recursion && says 'stack overflow'
// RUN: fatal ./a heap && says 'malloc has failed' && LIBOMPTARGET_HEAP_SIZE=10M quiet ./a heap
// RUN: quiet ./a none
#include "../check.h"
#include <assert.h>
#include <stdint.h>
#include <string.h>

#ifndef __NVPTX__
#define __nvvm_bar_sync(number)
#define __nvvm_read_ptx_sreg_pm0() 0
#endif

enum { HOST, POISON, TRAP, ASSERT, BARRIER, SPIN, LACKING, FREE, RECURSION, HEAP, NONE };
static const char *NAMES[] = {"host", "poison", "trap", "assert", "barrier", "spin", "lacking", "free", "recursion", "heap", "none"};

__attribute__((noinline)) static unsigned descend(unsigned depth) { return depth ? descend(depth + 1) % depth + 1 : 0; }

int main(int argc, char **argv) {
  int kind = 0, on_host = 1, result = 0, never = 0;
  while (strcmp(NAMES[kind], argv[1])) kind++;
  uintptr_t address = (uintptr_t)&on_host;
  void *volatile block;
  int *volatile fresh[1];
#pragma omp target teams num_teams(4) thread_limit(64) map(result, never) map(alloc : fresh, block)
#pragma omp parallel
  {
    int number = omp_get_thread_num();
    if (omp_get_team_num() == 2 && number == 5) {
      result = ON_DEVICE;
      if (kind == HOST) result = *(volatile int *)address + 1; // host
      if (kind == POISON) *(volatile short *)fresh[0] = 1;     // poison
      if (kind == TRAP) printf("before the trap\n");
      if (kind == TRAP) __builtin_trap(); // trap
      if (kind == ASSERT) assert(number != 5);
      if (kind == BARRIER) __nvvm_bar_sync(3); // barrier
      while (kind == SPIN && !__atomic_load_n(&never, __ATOMIC_ACQUIRE)) {}
      if (kind == LACKING) result = __nvvm_read_ptx_sreg_pm0(); // lacking
      if (kind == FREE) block = malloc(8), free(block), free(block); // free
      if (kind == RECURSION) result = descend(result);
      if (kind == HEAP) block = malloc(9 << 20), *(volatile char *)block = 1;
    }
#pragma omp barrier
  }
  CHECK(result == 1);
}
