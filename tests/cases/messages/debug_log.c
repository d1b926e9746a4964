// The runtime is silent by default, tells of plugins and images at LIBOMPTARGET_DEBUG=1, and of each map at 2.
// A list of topics chooses among those.
// BUILD: $CC -O1 -g $SRC -o a
// RUN: quiet ./a && [ ! -s err ] && LIBOMPTARGET_DEBUG=0 quiet ./a && [ ! -s err ]
// RUN: LIBOMPTARGET_DEBUG=1 quiet ./a && [ ! -s out ] && says plugin image device && cp err brief
// RUN: LIBOMPTARGET_DEBUG=2 quiet ./a && says readings "$(place here)" && (($(wc -l < err) > $(wc -l < brief)))
// RUN: LIBOMPTARGET_DEBUG=' Mapping = 2, plugin,' quiet ./a && says readings 'plugin x86_64' && ! grep -E 'image|registering|kernel' err
// RUN: LIBOMPTARGET_DEBUG=1,registry=off quiet ./a && says "$(place here)" && ! grep -E 'registering|readings' err
// RUN: LIBOMPTARGET_DEBUG=maping=2 warns ./a && says 'construct, device, mapping'
#include "../check.h"

int main(void) {
  int readings[4] = {0};
#pragma omp target map(tofrom : readings) // here
  readings[0] = ON_DEVICE;
  CHECK(readings[0]);
}
