// From 1 to 64 KiB, mapped rows and allocated blocks take at most 1.3 times their size from the plugin.
// CLANG: 22
// RUN: wrap_host_plugin && for size in 1024 1025 1100 2049 4096 4200 8192 9000 33000 65536; do silent ./a $size || exit; done
// BUILD: $CC -O1 -rdynamic $SRC -o a
#ifdef WRAPPER
#include "../plugins/wrapper.h"

extern size_t taken;

static bool allocate(uint32_t device, Omptarget_Request request, size_t *address, Omptarget_Fault *fault) {
  taken += request.size;
  return inner.allocate(device, request, address, fault);
}

static void change(void) { table.allocate = allocate; }
#else
#include "../check.h"

size_t taken;

int main(int argc, char **argv) {
  require_device_with_own_memory();
  enum { COUNT = 2000 };
  size_t size = atol(argv[1]);
  taken = 0;
  for (int i = 0; i < COUNT; i++) {
    char *row = malloc(size);
#pragma omp target enter data map(alloc : row[0 : size])
  }
  CHECK(taken >= COUNT * size && taken <= 1.2 * COUNT * size);
  taken = 0;
  for (int i = 0; i < COUNT; i++) CHECK((size_t)omp_target_alloc(size, 1) % 256 == 0);
  CHECK(taken >= COUNT * size && taken <= 1.3 * COUNT * size);
}
#endif
