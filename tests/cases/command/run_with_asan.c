// A shared ASan runtime, which wants to be the first library, starts under `run` and still finds errors.
// CLANG: 22
// NEEDS: gcc gcc
// BUILD: $CC $SRC -shared -fPIC -o liboffload.so
// BUILD: gcc -DHOST -fsanitize=address $SRC -o a
// RUN: embedded > script && bash script
//| . "$TESTS/cases/command/command.sh"
//| export ASAN_OPTIONS=exitcode=7:detect_leaks=0
//| quiet omptarget run ./a
//| LD_PRELOAD=$(gcc -print-file-name=libasan.so) quiet omptarget run ./a
//| ends 7 0 0 omptarget run ./a overflow
//| says heap-buffer-overflow
#ifdef HOST
#include <dlfcn.h>
#include <stdlib.h>

int main(int count, char **arguments) {
  void (*offload)(void) = dlsym(dlopen("./liboffload.so", RTLD_NOW), "offload");
  offload();
  char *block = malloc(2);
  block[count] = 0;
  free(block);
}
#else
#include "stock.h"

void offload(void) {
  require_offload_without_stock();
}
#endif
