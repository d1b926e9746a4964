// AMD's own HSA runtime, with no GPU to offer, gives no devices and no noise.
// CLANG: 19
// DEVICES: amdgpu
// NEEDS: /usr/lib/x86_64-linux-gnu/libhsa-runtime64.so.1 libhsa-runtime64-1
// SIMULATED: . <(embedded)
//| export LD_LIBRARY_PATH=${LD_LIBRARY_PATH#"$SIM":} ROCR_VISIBLE_DEVICES=-1
//| fatal ./a && says 'no .*device' HSA || exit
//| export OMP_TARGET_OFFLOAD=DEFAULT
//| silent ./a && LD_DEBUG=libs quiet ./a && says 'calling init: (/usr)?/lib/x86_64-linux-gnu/libhsa-runtime64'
#include "gpu.h"

int main(void) {
  int on_device = -1;
#pragma omp target map(from : on_device)
  on_device = ON_DEVICE;
  CHECK(on_device == 0 && omp_get_num_devices() == 0);
}
