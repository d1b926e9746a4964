// Variables may have any letter case, stray spaces or another base; nonsense gets one warning and the default.
// RUN: for v in 16 ' 16 ' 0x10 0X10; do LIBOMPTARGET_HOST_DEVICES=$v quiet ./a 16 || exit; done
// RUN: for v in '' ' '; do LIBOMPTARGET_HOST_DEVICES=$v LIBOMPTARGET_DEBUG=$v quiet ./a 4 && [ ! -s err ] || exit; done
// RUN: for v in true TRUE on ' On ' 0x1; do LIBOMPTARGET_DEBUG=$v quiet ./a 4 && says image || exit; done
// RUN: for v in false OFF ' 0'; do LIBOMPTARGET_DEBUG=$v quiet ./a 4 && [ ! -s err ] || exit; done
// RUN: for v in Disabled ' disabled '; do OMP_TARGET_OFFLOAD=$v quiet ./a 0 || exit; done
// RUN: for v in banana -1 2x 99999999999999999999; do LIBOMPTARGET_HOST_DEVICES=$v warns ./a 4 && says "LIBOMPTARGET_HOST_DEVICES.*$v" || exit; done
// RUN: for name in LIBOMPTARGET_{DEBUG,MEMORY_MANAGER_THRESHOLD} OMP_TARGET_OFFLOAD; do warns env $name=banana ./a 4 && says "^omptarget.*$name.*banana" || exit; done
#include "../check.h"

int main(int argc, char **argv) {
  int count = atoi(argv[1]);
  CHECK(omp_get_num_devices() == count);
  for (int device = 0; device < count; device++) {
    omp_set_default_device(device);
    require_device_with_own_memory();
  }
}
