// An image that would wait for an RPC server, as those linked with LLVM's GPU libc do, is refused with that reason.
// CLANG: 19
// BUILD: $CC -O1 -DCLIENT=__llvm_libc_rpc_client $SRC -o old && $CC -O1 -DCLIENT=__llvm_rpc_client $SRC -o new
// RUN: fatal ./old && says RPC && fatal ./new && says RPC
#include "gpu.h"

#pragma omp declare target
long CLIENT[16];
#pragma omp end declare target

int main(void) {
#pragma omp target
  CLIENT[0]++;
}
