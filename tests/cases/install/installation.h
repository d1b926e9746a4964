// Tells a run on one installation of the runtime from a run on any other.
#include "../check.h"
#include <link.h>
#include <string.h>

static int is_outside(struct dl_phdr_info *library, size_t size, void *folder) {
  return strstr(library->dlpi_name, "libomptarget") && !strstr(library->dlpi_name, folder);
}

static void require_offload_on_runtime_in(const char *folder) {
  require_device_with_own_memory();
  CHECK(!dl_iterate_phdr(is_outside, (void *)folder));
}
