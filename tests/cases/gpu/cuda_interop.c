// An interop object hands out the primary context, its device and a stream, and `use` and `destroy` wait for that stream.
// CLANG: 16 19
// DEVICES: cuda
// BUILD: $CC -O1 -fopenmp-version=51 -I$CUDA/include $SRC -o a -ldl
// RUN: quiet ./a
// SIMULATED: SIM_GPUS=sm_90,sm_90 OMP_DEFAULT_DEVICE=1 SIM_DELAY=20000 quiet ./a
#include "cuda_driver.h"

enum { N = 1000 };

int main(void) {
  omp_interop_t object = omp_interop_none;
#pragma omp interop init(targetsync : object)
  int code;
  CHECK(omp_get_interop_int(object, omp_ipr_fr_id, &code) == omp_ifr_cuda_driver ||
        omp_get_interop_int(object, omp_ipr_fr_id, &code) == omp_ifr_cuda);
  CUstream stream = omp_get_interop_ptr(object, omp_ipr_targetsync, &code);
  CHECK(stream && code == omp_irc_success);
  CUdevice device = (intptr_t)omp_get_interop_ptr(object, omp_ipr_device, &code), expected;
  CHECK(code == omp_irc_success);
  CU_OK(cuDeviceGet, &expected, omp_get_default_device());
  CHECK(device == expected);
  CUcontext primary;
  CU_OK(cuDevicePrimaryCtxRetain, &primary, device);
  CHECK(omp_get_interop_ptr(object, omp_ipr_device_context, &code) == primary && code == omp_irc_success);

  // The program's own memory and copies, in the context that it shares with the runtime.
  CUdeviceptr block;
  int *host;
  CU_OK(cuCtxSetCurrent, primary);
  CU_OK(cuMemAlloc, &block, N * sizeof(int));
  CU_OK(cuMemAllocHost, (void **)&host, N * sizeof(int));
  for (int i = 0; i < N; i++) host[i] = i;
  CU_OK(cuMemcpyHtoDAsync, block, host, N * sizeof(int), stream);
#pragma omp interop use(object)
  // The runtime must not count on its context still being the current one.
  CU_OK(cuCtxSetCurrent, NULL);
  int *data = (int *)block, step[1] = {2};
#pragma omp target is_device_ptr(data) map(to : step)
  for (int i = 0; i < N; i++) data[i] += step[0] * ON_DEVICE;
  CU_OK(cuCtxSetCurrent, primary);
  CU_OK(cuMemcpyDtoHAsync, host, block, N * sizeof(int), stream);
#pragma omp interop destroy(object)
  for (int i = 0; i < N; i++) CHECK(host[i] == i + 2);
}
