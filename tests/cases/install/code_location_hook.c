// The call that Intel's compilers make before each construct is exported under LLVM's version, and does no harm.
// CLANG: 19
#include "../check.h"

int main(void) {
  void (*announce)(const char *, void *) = dlvsym(RTLD_DEFAULT, "__tgt_push_code_location", "VERS1.0");
  CHECK(announce);
  announce(";file.c;main;12;1;;", __builtin_return_address(0));
  require_device_with_own_memory();
}
