// The C example, built in each usual way with the release's own device runtime, gives what it gives on LLVM 22.
// Several of these images define the RPC client. For NVIDIA at -O0, clang 20 links only with offload LTO.
// CLANG: 20 22
// BUILD: [ $RELEASE$DEVICE = 20cuda ] || $CC -O0 $SRC -o a-O0
// BUILD: $CC -O2 $SRC -o a-O2
// BUILD: [ $DEVICE = host ] || { $CC -O0 -foffload-lto $SRC -o a-O0-lto && $CC -O2 -foffload-lto $SRC -o a-O2-lto; }
// BUILD: [ $DEVICE = host ] || grep -q __llvm_rpc_client a-*
// RUN: for a in a-*; do quiet ./$a && grep -x correct out && grep 'device 0 of' out || exit; done
// SIMULATED: : $STOCK22; for a in a-*; do ./$a > ours && on_stock_22 ./$a | diff - ours || exit; done
#include "../check.h"

#include "../../../examples/saxpy.c"
