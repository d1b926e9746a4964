// On AMD, each image of clang 19 and 20 has the variables for a heap of 512 MiB. Only one whose code can allocate
// gets that heap, in each generation of the instruction set. Likewise, an unused RPC client gets no buffer.
// CLANG: 19 20
// DEVICES: amdgpu
// BUILD: for name in first second third fourth; do $CC -O2 -DNAME=$name -shared -fPIC $SRC -o lib$name.so || exit; done
// BUILD: cc -DLINKS $SRC -o a -L. -lfirst -lsecond -lthird -lfourth -Wl,-rpath,'$ORIGIN',--allow-shlib-undefined
// BUILD: for gpu in gfx90a $([ $RELEASE = 19 ] || echo gfx1030 gfx1100 gfx1200); do OFFLOAD_ARCH=$gpu $CC -O2 -DNAME=main -DALLOCATES $SRC -o allocates-$gpu || exit; done
// BUILD: [ $RELEASE = 19 ] || $CC -O0 -DNAME=main $SRC -o unoptimised
// SIMULATED: SIM_MEMORY=$((256 << 20)) record ./a && ! grep heap-pool trace
// SIMULATED: for a in allocates-*; do SIM_AGENTS=${a#*-} record ./$a && grep -q 'heap-pool bytes=536870912' trace || exit; done
// SIMULATED: [ $RELEASE = 19 ] || { grep -q __llvm_rpc_client unoptimised && record ./unoptimised && ! grep 'Pinned 13711360' trace; }
#ifdef LINKS
int first(void), second(void), third(void), fourth(void);
int main(void) { return first() || second() || third() || fourth(); }
#else
#include "gpu.h"

int NAME(void) {
  long value = 0;
#pragma omp target map(tofrom : value)
#ifdef ALLOCATES
  value = (long)malloc(8);
#else
  value = ON_DEVICE;
#endif
  return !value;
}
#endif
