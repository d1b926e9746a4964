// The examples run on the virtual GPU when it is asked for. A program with no bitcode is told how to get some.
// DEVICES: virtual-O2
// CLANG: 22
// SECONDS: 90
// BUILD: $CC $SRC -o a && $CXX $TESTS/../examples/conjugate_gradient.cpp -o solver
// BUILD: clang-22 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -I$STOCK/clang/22/include -L$STOCK $SRC -o for_cpu
// BUILD: clang-19 -O2 -fopenmp --offload-arch=sm_90 -fopenmp-target-jit -I$STOCK19/clang/19/include -L$STOCK19 $SRC -o no_toolkit -nogpulib -lomptarget.devicertl
// RUN: quiet ./no_toolkit && grep -x correct out
// RUN: unset LIBOMPTARGET_VIRTUAL_GPU OMP_TARGET_OFFLOAD; quiet $PREFIX/bin/omptarget run --virtual-gpu ./a && grep -x correct out && grep 'device 0 of 1' out
// RUN: quiet ./solver
// RUN: ends 1 0 1 ./for_cpu && says 'build with .*-fopenmp-target-jit'
// RUN: unset LIBOMPTARGET_VIRTUAL_GPU; fatal ./solver && says 'omptarget run --virtual-gpu'
// RUN: unset LIBOMPTARGET_VIRTUAL_GPU; $PREFIX/bin/omptarget inspect a > err; says 'sm_90 bitcode.*--virtual-gpu'
// RUN: $PREFIX/bin/omptarget info --json > err && says '"virtual_gpu": "on"' 'Virtual GPU'
#include "../check.h"

#include "../../../examples/saxpy.c"
