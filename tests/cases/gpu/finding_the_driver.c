// With no usable driver there are no devices and no noise. One that is already loaded is used, and no other is opened.
// CLANG: 19
// BUILD: $CC -O1 $SRC -o a
// BUILD: mkdir decoy && echo 'void _exit(int); __attribute__((constructor)) void opened(void) { _exit(9); }' | cc -x c -shared -fPIC - -o decoy/lib
// SIMULATED: . <(embedded)
//| driver=$(by_gpu libcuda.so libhsa-runtime64.so) others=${LD_LIBRARY_PATH#"$SIM":}
//| export CUDA_VISIBLE_DEVICES=-1 ROCR_VISIBLE_DEVICES=-1
//| mkdir broken versioned renamed
//| echo 'not a library' | tee broken/$driver > broken/$driver.1
//| for path in $others $PWD/broken:$others; do
//|   LD_LIBRARY_PATH=$path OMP_TARGET_OFFLOAD=DEFAULT silent ./a 0 || exit
//| done
//| LD_LIBRARY_PATH=$PWD/broken:$others fatal ./a 1 && says 'no .*device' $driver || exit
//| LD_LIBRARY_PATH=$PWD/broken:$others OMP_TARGET_OFFLOAD=DEFAULT LIBOMPTARGET_DEBUG=1 quiet ./a 0 && says $driver || exit
//| SIM_GPUS= SIM_AGENTS= fatal ./a 1 && says "$(by_gpu CUDA_ERROR_NO_DEVICE '0x1008, as it does with no GPU')" || exit
//| SIM_FAIL=$(by_gpu cuInit hsa_init):1 fatal ./a 1 && says "$(by_gpu CUDA_ERROR_UNKNOWN 'gave 0x1000$')" || exit
//| # Without a toolkit installed, a driver has only its versioned name.
//| ln -s $SIM/$driver.1 $SIM/sim-worker versioned && LD_LIBRARY_PATH=$PWD/versioned:$others silent ./a 1 || exit
//| ln -s lib decoy/$driver && ln -s lib decoy/$driver.1 && LD_LIBRARY_PATH=$PWD/decoy:$others ends 9 0 0 ./a 1 || exit
//| cp $SIM/$driver.1 renamed/libinterposer.so && ln -s $SIM/sim-worker renamed
//| LD_LIBRARY_PATH=$PWD/decoy:$others silent env LD_PRELOAD=$PWD/renamed/libinterposer.so ./a 1
#include "gpu.h"

int main(int argc, char **argv) {
  int on_device = -1;
#pragma omp target map(from : on_device)
  on_device = ON_DEVICE;
  CHECK(on_device == atoi(argv[1]) && omp_get_num_devices() == on_device);
}
