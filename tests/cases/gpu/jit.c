// An image of bitcode is compiled for the GPU that is present, once, by the compiler that the machine has.
// CLANG: 19 22
// NEEDS: clang-22 clang-22
// SECONDS: 90
// BUILD: $CC -O2 $(by_gpu -fopenmp-target-jit -fopenmp-target-jit) $SRC -o a
// RUN: export LIBOMPTARGET_JIT_CACHE=$PWD/cache LIBOMPTARGET_DEBUG=1; quiet ./a && says 'compiling .* bitcode' && quiet ./a && ! grep -a 'compiling\|running' err
// SIMULATED: LIBOMPTARGET_JIT_CACHE=$PWD/none PATH=/nowhere /bin/sh -c ./a 2> err; says "needs clang $RELEASE or later" "install.*clang-$RELEASE"
// SIMULATED: LIBOMPTARGET_JIT_COMPILER=clang-16 fatal ./a && says "needs clang $RELEASE or later" 'clang-16 is 16'
// SIMULATED: LIBOMPTARGET_JIT_PRE_OPT_IR_MODULE=pre.ll LIBOMPTARGET_JIT_POST_OPT_IR_MODULE=post.ll LIBOMPTARGET_JIT_SAVE_IMAGE_FILENAME=saved quiet ./a && grep -q ^define pre.ll && grep -q ^define post.ll
// SIMULATED: LIBOMPTARGET_JIT_COMPILER=none LIBOMPTARGET_JIT_REPLACEMENT_OBJECT=saved quiet ./a
// SIMULATED: LIBOMPTARGET_JIT_REPLACEMENT_MODULE=post.ll LIBOMPTARGET_JIT_OPT_LEVEL=1 LIBOMPTARGET_JIT_SKIP_OPT=1 LIBOMPTARGET_DEBUG=1 quiet ./a && says 'disable-llvm-passes.*-O1.*post.ll'
// SIMULATED: $PREFIX/bin/omptarget inspect a > err && says "$(by_gpu 'nvptx64 sm_90' 'amdgcn gfx90a') bitcode" 'can run it'
// SIMULATED: [ $DEVICE = amdgpu ] || { SIM_GPUS=sm_80 LIBOMPTARGET_JIT_CACHE=$PWD/cache LIBOMPTARGET_DEBUG=1 quiet ./a && says 'bitcode for sm_80'; }
#include "gpu.h"

#pragma omp declare target
int factor = 3;
#pragma omp end declare target

int main(void) {
  long sum = 0;
  factor = 5;
#pragma omp target update to(factor)
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < 1000; i++) sum += ON_DEVICE * factor * i;
  CHECK(sum == 5 * 499500);
}
