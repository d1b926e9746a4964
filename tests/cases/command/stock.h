// Tells a run on this runtime alone from one in which stock was loaded too.
#include "../check.h"
#include <link.h>
#include <string.h>

static int is_stock(struct dl_phdr_info *library, size_t size, void *stock) {
  return strstr(library->dlpi_name, stock) && strstr(library->dlpi_name, "libomptarget");
}

static void require_offload_without_stock(void) {
  require_device_with_own_memory();
  CHECK(!dl_iterate_phdr(is_stock, getenv("STOCK")));
}
