// Starting libomp, a driver and a device raises no floating-point flag in the program. Fortran's `stop` would report it.
// DEVICES: host cuda amdgpu
// EXCEPT: amdgpu:14
// BUILD: $CC -O1 $SRC -o a -lm
#include "../check.h"
#include <fenv.h>

int main(void) {
  feclearexcept(FE_ALL_EXCEPT);
  feraiseexcept(FE_DIVBYZERO);
  require_device_with_own_memory();
  CHECK(fetestexcept(FE_ALL_EXCEPT) == FE_DIVBYZERO);
}
