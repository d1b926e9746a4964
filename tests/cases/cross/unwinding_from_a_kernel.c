// The stack can be walked from inside a kernel, through the plugin's assembly, up to `main`.
// CLANG: 14 19
// BUILD: $CC -O1 -rdynamic $SRC -o a
#include "../check.h"
#include <execinfo.h>
#include <string.h>

int main(void) {
  void *frames[64];
  int depth = 0, reaches_main = 0;
  long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9;
#pragma omp target map(from : frames, depth)
  depth = ON_DEVICE ? backtrace(frames, a + b + c + d + e + f + g + h + i) : 0;
  for (int n = 0; n < depth; n++) {
    Dl_info place;
    reaches_main |= dladdr(frames[n], &place) && place.dli_sname && !strcmp(place.dli_sname, "main");
  }
  CHECK(reaches_main);
}
