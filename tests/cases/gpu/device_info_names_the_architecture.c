// PyOMP chooses its compiler by these properties.
// CLANG: 19
// RUN: ./a > err && says "$(by_gpu '^CUDA OpenMP Device Number  0$' '^HSA OpenMP Device Number  0$')" "$(by_gpu '^Compute Capabilities  sm_90$' '^Device Name  gfx90a$')"
#include "../check.h"

static void receive(const char *text, size_t length) { fwrite(text, 1, length, stdout); }

int main(void) {
  require_device_with_own_memory();
  int (*describe)(int, void *) = dlsym(RTLD_DEFAULT, "__tgt_get_device_info");
  CHECK(describe(0, receive) == 1);
}
