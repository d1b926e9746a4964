// Of many ranks, one compiles. A damaged entry is rebuilt, and the cache is private and bounded.
// DEVICES: virtual-O2
// SECONDS: 90
// RUN: export LIBOMPTARGET_JIT_CACHE=$PWD/c LIBOMPTARGET_DEBUG=1; seq 8 | xargs -P8 -I{} sh -c './a 2> log{}' && [ $(cat log? | grep -c compiling) = 1 ] && [ $(stat -c %a c) = 700 ]
// RUN: export LIBOMPTARGET_JIT_CACHE=$PWD/c LIBOMPTARGET_DEBUG=1; quiet ./a && ! grep -a 'compiling\|running' err
// RUN: export LIBOMPTARGET_JIT_CACHE=$PWD/c LIBOMPTARGET_DEBUG=1; echo damage | dd of=$(echo c/*image) bs=1 seek=999 conv=notrunc && quiet ./a && says compiling
// RUN: export LIBOMPTARGET_JIT_CACHE=$PWD/c LIBOMPTARGET_DEBUG=1; truncate -s 9 c/*image && quiet ./a && says compiling && quiet ./a && ! grep -a compiling err
// RUN: export LIBOMPTARGET_JIT_CACHE=$PWD/c; old=$(echo c/*image); LIBOMPTARGET_JIT_OPT_LEVEL=2 LIBOMPTARGET_JIT_CACHE_SIZE=$(($(stat -c %s $old) * 3 / 2)) quiet ./a && [ ! -e $old -a -s c/*image ]
// RUN: mkdir -m 777 open && LIBOMPTARGET_JIT_CACHE=$PWD/open warns ./a && says 'other users' && rmdir open
#include "../check.h"

int main(void) { require_device_with_own_memory(); }
