// The name of a source file need not be UTF-8.
// CLANG: 22
// BUILD: cp $SRC $'caf\xe9.c' && $CC -O1 -I$(dirname $SRC) $'caf\xe9.c' -o a
// RUN: ./a && quiet "$PREFIX/bin/omptarget" inspect a && grep -a x86_64 out
#include "../check.h"

int main(void) { require_device_with_own_memory(); }
