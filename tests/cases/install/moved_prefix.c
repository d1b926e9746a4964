// A prefix that has been moved, even to a name with a space, uses its own runtime and its own plugin.
// RUN: rm -rf 'new place' && cp -r $PREFIX 'new place'
// RUN: LD_LIBRARY_PATH="$PWD/new place/lib:${LD_LIBRARY_PATH#*:}" quiet ./a
#include "../check.h"
#include <link.h>
#include <string.h>

static int is_elsewhere(struct dl_phdr_info *library, size_t size, void *unused) {
  return strstr(library->dlpi_name, "libomptarget") && !strstr(library->dlpi_name, "/new place/");
}

int main(void) {
  require_device_with_own_memory();
  CHECK(!dl_iterate_phdr(is_elsewhere, NULL));
}
