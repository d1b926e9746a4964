// The library defines VERS1.0 and leaves its symbols unversioned, so it also wins when preloaded over stock.
// CLANG: 19
// RUN: readelf --version-info $PREFIX/lib/libomptarget.so > err && says 'Index: 2 .*Name: VERS1.0'
// RUN: readelf -W --dyn-syms $PREFIX/lib/libomptarget.so > err && says ' omp_get_num_devices$'
// RUN: ours=$PREFIX/lib/libomptarget.so; LD_LIBRARY_PATH=$STOCK LD_PRELOAD=$ours ./a
#include "../check.h"

int main(void) {
  CHECK(omp_get_num_devices() == 4);
  require_device_with_own_memory();
}
