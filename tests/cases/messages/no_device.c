// With no device, mandatory offloading says what became of the image and the plugin; otherwise the host runs it.
// RUN: LIBOMPTARGET_HOST_DEVICES=0 fatal ./a && says 'no .*device' image 'libomptarget\.rtl\.x86_64' LIBOMPTARGET_HOST_DEVICES
// RUN: rm -rf bare && mkdir bare && cp $PREFIX/lib/libomptarget.so* bare
// RUN: LD_LIBRARY_PATH=$PWD/bare:$LD_LIBRARY_PATH fatal ./a && says 'no .*device' image x86.64 plugin "$PWD/bare"
// RUN: LD_LIBRARY_PATH=$PWD/bare:$LD_LIBRARY_PATH OMP_TARGET_OFFLOAD=DEFAULT ./a | grep -x host
// RUN: ./a | grep -x device
#include "../check.h"

int main(void) {
  int on_device = 0;
#pragma omp target map(from : on_device)
  on_device = ON_DEVICE;
  puts(on_device ? "device" : "host");
}
