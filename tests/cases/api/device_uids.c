// Every device, the host included, has a UID of its own that leads back to it and is the same in every run.
// BUILD: $CC -O1 $SRC -o a $PREFIX/lib/libomptarget.so
// RUN: ./a > first && ./a > second && cmp first second
// SIMULATED: [ $DEVICE != cuda ] || SIM_GPUS=$SIM_GPUS,$SIM_GPUS ./a
#include "../check.h"

const char *omp_get_uid_from_device(int device);
int omp_get_device_from_uid(const char *uid);

int main(void) {
  require_device_with_own_memory();
  for (int device = 0; device <= omp_get_num_devices(); device++) {
    const char *uid = omp_get_uid_from_device(device);
    CHECK(uid && *uid);
    int found = omp_get_device_from_uid(uid);
    CHECK(found == device || (device == omp_get_initial_device() && found == -1));
    puts(uid);
  }
  const int invalid = -2; // LLVM's value for omp_invalid_device.
  CHECK(omp_get_device_from_uid("no such device") == invalid);
  CHECK(omp_get_uid_from_device(invalid) == NULL);
}
