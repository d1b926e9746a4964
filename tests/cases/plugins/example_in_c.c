// examples/plugin.c builds against the installed header and runs a program, with no other device there.
// CLANG: 15..
// BUILD: $CC -O1 $SRC -o a
// BUILD: cc -Wall -Werror -shared -fPIC -I$PREFIX/include $TESTS/../examples/plugin.c -o libomptarget.rtl.example.so
// RUN: LIBOMPTARGET_HOST_DEVICES=0 LIBOMPTARGET_PLUGIN_PATH=$PWD quiet ./a
#include "every_operation.h"

int main(void) {
  CHECK(omp_get_num_devices() == 1);
  every_operation();
}
