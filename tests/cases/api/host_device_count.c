// There are four host devices, or as many as LIBOMPTARGET_HOST_DEVICES says, and each runs regions.
// DEVICES: host
// RUN: quiet ./a 4
// RUN: for n in 1 2 9; do LIBOMPTARGET_HOST_DEVICES=$n quiet ./a $n || exit; done
// RUN: LIBOMPTARGET_HOST_DEVICES=0 OMP_TARGET_OFFLOAD=DEFAULT quiet ./a 0
#include "../check.h"

int main(int argc, char **argv) {
  int count = atoi(argv[1]);
  CHECK(omp_get_num_devices() == count && omp_get_initial_device() == count);
  for (int device = 0; device <= count; device++) {
    int on_device = -1;
#pragma omp target device(device) map(from : on_device)
    on_device = ON_DEVICE;
    CHECK(on_device == (device < count));
  }
}
