// With the forwarder of its soname preloaded, a program whose RPATH leads to stock never loads stock.
// Earlier releases ask for plain libomptarget.so, which is the runtime's own soname.
// CLANG: 15 16 19 22
// NEEDS: readelf binutils
// BUILD: $CC -O1 $SRC -o a -Wl,--disable-new-dtags,-rpath,$STOCK
// RUN: soname=$(readelf -d a | grep -o 'libomptarget\.so[.0-9]*') && LD_LIBRARY_PATH= LD_PRELOAD=$PREFIX/lib/$soname ./a 2> err && [ ! -s err ] || { cat err; false; }
#include "../check.h"
#include <link.h>
#include <string.h>

static int is_stock(struct dl_phdr_info *library, size_t size, void *stock) {
  return strstr(library->dlpi_name, stock) && strstr(library->dlpi_name, "libomptarget");
}

int main(void) {
  require_device_with_own_memory();
  CHECK(!dl_iterate_phdr(is_stock, getenv("STOCK")));
}
