// A request that cannot be served ends the program with an error that names its fault and its kernel. None hangs.
// DEVICES: cuda amdgpu virtual
// CLANG: 22
// BUILD: $CC -O2 $SRC -o a && $CC19 -O2 -DODD_CLIENT $SRC -o odd
// RUN: fatal ./a 0 && says 'opcode 0x63000063 is unknown' "line $(place here | tr -dc 0-9)" && grep -x before out
// RUN: fatal ./a 1 && says 'opcode 0x7a000001 is unknown'
// RUN: fatal ./a 2 && says Puts 'length of 1152921504606846976 bytes'
// RUN: fatal ./a 3 && says Fread 'length of 1099511627776 bytes'
// RUN: fatal ./a 4 && says Ftell '0x1230 is not an open stream'
// RUN: fatal ./a 5 && says Fclose 'is not an open stream'
// RUN: fatal ./a 6 && says Free '0x4000 is not a live block'
// RUN: fatal ./a 7 && says HostCall '0x10 is not the address of a host function'
// RUN: fatal ./a 8 && says Puts 'ended in the middle'
// RUN: fatal ./a 9 && says 'lanes 0x0'
// RUN: fatal ./a 10 && says EndIoStatement '0x7 is not an output statement'
// RUN: fatal ./odd && says __llvm_rpc_client '1000 bytes'
#ifdef ODD_CLIENT
#include "gpu.h"

#pragma omp declare target
char __llvm_rpc_client[1000];
#pragma omp end declare target

int main(void) {
#pragma omp target
  __llvm_rpc_client[0]++;
}
#else
#include "rpc_client.h"

int main(int argc, char **argv) {
  int which = atoi(argv[1]);
  FILE *closed = fopen("/dev/null", "r");
  uint64_t stream = (uint64_t)closed;
  puts("before");
#pragma omp target // here
  {
    Port port;
    switch (which) {
    case 0: call(99, 0, 0, 0); break;
    // The kernel does not wait for these.
    case 1: tell('z' << 24 | 1, 0); break;
    case 2: tell(LIBC(PUTS), 1ul << 60); break;
    case 3: call(FREAD, 1ul << 40, STDIN_TAG, 0); break;
    case 4: call(FTELL, 0x1230, 0, 0); break;
    case 5: call(FCLOSE, stream, 0, 0), call(FCLOSE, stream, 0, 0); break;
    case 6: tell(LIBC(FREE), 0x4000); break;
    case 7: call_host(OFFLOAD_HOST_CALL, 0x10, text("")); break;
    case 8: call(PUTS, 1000, 0, 0); break;
    case 9: port = open_port(LIBC(NOTHING), 0), send_words(&port, 0, 0, 0), receive(&port); break;
    case 10: port = open_port(FLANG(3), 1), send_words(&port, 7, 0, 0), receive(&port); break;
    }
  }
  _Exit(0);
}
#endif
