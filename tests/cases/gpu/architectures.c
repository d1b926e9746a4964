// Each GPU runs the image that fits it. One with no such image is no device, and the error names both architectures.
// CLANG: 16 19
// BUILD: $CC -O1 $SRC -o one
// BUILD: $CC -O1 $(by_gpu --offload-arch=sm_80 --offload-arch=gfx908) $SRC -o two
// RUN: quiet ./two
// SIMULATED: . <(embedded)
//| first=$(by_gpu sm_90 gfx90a) second=$(by_gpu sm_80 gfx908) neither=$(by_gpu sm_75 gfx906)
//| on() { SIM_GPUS=$1 SIM_AGENTS=$1 "${@:2}"; }
//| on $second quiet ./two 1 || exit
//| on $first,$second,$first quiet ./two 3 || exit
//| on $neither,$second,$neither,$first quiet ./two 2 || exit
//| on $second,$first quiet ./one 1 || exit
//| on $second fatal ./one && says $first $second || exit
//| on $neither fatal ./two && says $first $second $neither || exit
//| OMP_TARGET_OFFLOAD=DEFAULT on $neither quiet ./two 0 || exit
//| # A cubin also runs on later GPUs of its own generation.
//| [ $DEVICE != cuda ] || on sm_86 quiet ./two 1
#include "gpu.h"

#pragma omp declare target
int launches;
#pragma omp end declare target

int main(int argc, char **argv) {
  if (argc == 1) require_device_with_own_memory();
  else CHECK(omp_get_num_devices() == atoi(argv[1]));
  for (int device = 0; device <= omp_get_num_devices(); device++) {
    int count = 0, on_device = -1;
#pragma omp target device(device) map(from : count, on_device)
    count = ++launches, on_device = ON_DEVICE;
    CHECK(count == 1 && on_device == (device < omp_get_num_devices()));
  }
}
