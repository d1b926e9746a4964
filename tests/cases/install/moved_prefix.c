// A prefix that has been moved, even to a name with a space, uses its own runtime and its own plugin.
// RUN: rm -rf 'new place' && cp -r $PREFIX 'new place'
// RUN: LD_LIBRARY_PATH="$PWD/new place/lib:${LD_LIBRARY_PATH#*:}" quiet ./a
#include "installation.h"

int main(void) {
  require_offload_on_runtime_in("/new place/");
}
