// An interop object names its device, reports bad queries, waits for its dependences and is none once destroyed.
// CLANG: 15..
// GPUS: 2
// BUILD: $CC -O1 -fopenmp-version=51 $SRC -o a
#include "../check.h"
#include <unistd.h>

int main(void) {
  require_device_with_own_memory();
  omp_interop_t object = omp_interop_none;
  int code = 99, ready = 0;
#pragma omp interop init(targetsync : object) device(1)
  CHECK(object != omp_interop_none);
  CHECK(omp_get_interop_int(object, omp_ipr_device_num, &code) == 1 && code == omp_irc_success);
  CHECK(omp_get_interop_str(object, omp_ipr_vendor_name, &code) && code == omp_irc_success);
  CHECK(!omp_get_interop_ptr(object, omp_ipr_device_num, &code) && code == omp_irc_type_int);
  CHECK(!omp_get_interop_int(object, (omp_interop_property_t)-99, &code) && code == omp_irc_out_of_range);
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : ready) shared(ready)
    usleep(50000), ready = 1;
#pragma omp interop use(object) depend(in : ready)
    CHECK(ready);
  }
#pragma omp interop destroy(object)
  CHECK(object == omp_interop_none);
  CHECK(!omp_get_interop_int(object, omp_ipr_device_num, &code) && code == omp_irc_empty);
}
