// A device's objects are destroyed before a classic plugin's own are, and a region after that is refused.
// BUILD: $CXX -O1 $SRC -o a && mkdir 16 nextgen
// BUILD: ln -s $STOCK16/libomptarget.rtl.x86_64.so 16 && ln -s $STOCK16/libomptarget.rtl.x86_64.nextgen.so nextgen
// CLANG: 15..
// RUN: for p in 16 nextgen; do LIBOMPTARGET_PLUGIN_PATH=$p quiet ./a && [ "$(xargs < out)" = '42 1' ] || exit; done
// RUN: for p in {16,nextgen}:{0,1}; do LIBOMPTARGET_PLUGIN_PATH=${p%:*} fatal ./a ${p#*:} && says 'classic.*stopped' || exit; done
#include "../check.h"

#pragma omp declare target
struct Noisy {
  int value;
  __attribute__((noinline)) Noisy() : value(1) {}
  ~Noisy() { printf("%d\n", value); }
} noisy;
#pragma omp end declare target

int main(int count, char **words) {
  if (count > 1) {
    if (atoi(words[1])) CHECK(omp_get_num_devices() == 4);
    // Set before the plugin starts or before it loads an image, so it runs after the plugin's own.
    atexit(require_device_with_own_memory);
  }
#pragma omp target
  noisy.value += 41;
}
