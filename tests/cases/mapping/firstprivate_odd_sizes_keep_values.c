// Small firstprivate arrays of odd sizes and mixed types each arrive intact and aligned.
// CLANG: 13..
#include "../check.h"

int main(int argc, char **argv) {
  require_device_with_own_memory();
  char tag[5] = "abcd", unit[7] = "metres";
  double scale[3] = {1.5, 2.5, 3.5};
  short steps[3] = {7, 8, 9};
  // Read with instructions that trap unless it is 16-byte aligned.
  double __attribute__((vector_size(16))) wide[2] = {{10, 11}, {20, 21}};
  int values_ok = 0;
#pragma omp target firstprivate(tag, scale, unit, steps, wide) map(from : values_ok)
  {
    values_ok = ON_DEVICE && tag[3] == 'd' && scale[0] == 1.5 && scale[2] == 3.5 && unit[5] == 's' &&
                steps[2] == 9 && wide[argc][1] == 21;
    tag[0] = unit[0] = 'x';
    scale[0] = steps[0] = 0;
  }
  CHECK(values_ok);
  CHECK(tag[0] == 'a' && unit[0] == 'm' && scale[0] == 1.5 && steps[0] == 7);
}
