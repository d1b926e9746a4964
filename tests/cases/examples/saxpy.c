// The README's example runs on every device and gets the right answer.
// CLANG: 13 14 15 16 19 22
// RUN: quiet ./a && grep -x correct out && grep 'device 3 of 4' out
#include "../check.h"

#include "../../../examples/saxpy.c"
