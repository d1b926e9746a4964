// The library defines VERS1.0 and leaves its symbols unversioned, so it also wins when preloaded over stock.
// Stock needs libLLVM, which is not here for other architectures, so an empty library has its exports.
// CLANG: 19
// BUILD: $CC -O1 $SRC -o a && mkdir hollow && echo 'VERS1.0 { global: *; };' > hollow/map
// BUILD: readelf -W --dyn-syms $STOCK/libomptarget.so | sed -n 's/.* \(.*\)@@VERS1.0$/int \1(void) { return 0; }/p' > hollow/c
// BUILD: $CC -fPIC --offload-host-only -c -x c hollow/c -o hollow/o && $CC -shared -nostdlib hollow/o -Wl,--version-script=hollow/map -o hollow/libomptarget.so.19.1
// RUN: readelf --version-info $PREFIX/lib/libomptarget.so > err && says 'Index: 2 .*Name: VERS1.0'
// RUN: readelf -W --dyn-syms $PREFIX/lib/libomptarget.so > err && says ' omp_get_num_devices$'
// RUN: export LD_LIBRARY_PATH=hollow:$STOCK; ! ./a && LD_PRELOAD=$PREFIX/lib/libomptarget.so ./a
#include "../check.h"

int main(void) {
  CHECK(omp_get_num_devices() == 4);
  require_device_with_own_memory();
}
