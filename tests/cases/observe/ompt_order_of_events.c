// A tool hears of a device, its image, each construct and each operation in OpenMP's order, before it is finalized.
// CLANG: 19 22
// RUN: cc -shared -fPIC -idirafter $STOCK/clang/$RELEASE/include $TESTS/../examples/ompt_tool.c -o tool.so
// RUN: OMP_TOOL_LIBRARIES=./tool.so quiet ./a && sed 's/^ompt: //; s/; the kernels.*//' out | diff <(embedded) -
//| device 1 initialize
//| device 1 load ./a
//| 1 target begin on device 1
//| 1 allocate begin 4 bytes
//| 1 allocate end 4 bytes
//| 1 to-device begin 4 bytes
//| 1 to-device end 4 bytes
//| 1 map 4 bytes, flags 0x3
//| 1 submit begin
//| 1 submit end
//| 1 from-device begin 4 bytes
//| 1 from-device end 4 bytes
//| 1 delete begin 4 bytes
//| 1 delete end 4 bytes
//| 1 target end on device 1
//| 2 enter-data-nowait begin on device 1
//| 2 allocate begin 4 bytes
//| 2 allocate end 4 bytes
//| 2 map 4 bytes, flags 0x4
//| 2 enter-data-nowait end on device 1
//| 3 exit-data begin on device 1
//| 3 map 4 bytes, flags 0x10
//| 3 delete begin 4 bytes
//| 3 delete end 4 bytes
//| 3 exit-data end on device 1
//| device 1 unload
//| device 1 finalize
//| traced 1 kernels, 4 bytes in, 4 bytes out
#include "../check.h"

int main(void) {
  int value = 0;
#pragma omp target device(1) map(tofrom : value)
  value = ON_DEVICE;
#pragma omp target enter data device(1) map(alloc : value) nowait
#pragma omp taskwait
#pragma omp target exit data device(1) map(delete : value)
  CHECK(value);
}
