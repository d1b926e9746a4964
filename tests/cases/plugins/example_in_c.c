// examples/plugin.c builds against the installed header and runs a program, with no other device there.
// So it does when it is built against the header of revision 1.
// CLANG: 15..
// BUILD: $CC -O1 $SRC -o a
// BUILD: cc -Wall -Werror -shared -fPIC -I$PREFIX/include $TESTS/../examples/plugin.c -o libomptarget.rtl.example.so
// RUN: LIBOMPTARGET_HOST_DEVICES=0 LIBOMPTARGET_PLUGIN_PATH=$PWD quiet ./a
// RUN: mkdir -p old && cc -Wall -Werror -shared -fPIC -I$TESTS/support/revision_1 $TESTS/../examples/plugin.c -o old/libomptarget.rtl.example.so
// RUN: LIBOMPTARGET_HOST_DEVICES=0 LIBOMPTARGET_PLUGIN_PATH=$PWD/old LIBOMPTARGET_PROFILE=trace.json quiet ./a
#include "every_operation.h"

int main(void) {
  CHECK(omp_get_num_devices() == 1);
  every_operation();
}
