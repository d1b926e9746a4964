// A LIBOMPTARGET_ variable that has no effect gets one warning, with the nearest name.
// CLANG: 22
// RUN: LIBOMPTARGET_SUMARY=1 warns ./a && says 'LIBOMPTARGET_SUMARY.*nearest is LIBOMPTARGET_SUMMARY$'
// RUN: LIBOMPTARGET_MAP_FORCE_ATOMIC=0 warns ./a && says "only LLVM's runtime"
// RUN: LIBOMPTARGET_NOTHING= LIBOMPTARGET_STACK_SIZE=1M silent ./a
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  require_device_with_own_memory();
}
