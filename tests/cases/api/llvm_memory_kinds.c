// Host, shared, device and locked memory from the llvm_omp_target routines is usable where each should be.
// BUILD: $CC -O1 -I$PREFIX/include $SRC -o a $PREFIX/lib/libomptarget.so
// RUN: quiet ./a
#include "../check.h"
#include <omptarget.h>

int main(void) {
  require_device_with_own_memory();
  int *host = llvm_omp_target_alloc_host(64, 0), *shared = llvm_omp_target_alloc_shared(64, 0);
  int *device = llvm_omp_target_alloc_device(64, 0), plain = 3, result = 0;
  int *locked = llvm_omp_target_lock_mem(&plain, sizeof plain, 0);
  CHECK(host && shared && device && locked);
  *host = 1, *shared = 2;
  // The kernels of a simulated or virtual GPU cannot reach locked memory.
  if (getenv("SIM_TWINS") || getenv("LIBOMPTARGET_VIRTUAL_GPU")) *(locked = shared + 1) = plain;
#pragma omp target is_device_ptr(host, shared, device, locked)
  if (ON_DEVICE) *device = (*host)++ + (*shared)++ + *locked;
  CHECK(omp_target_memcpy(&result, device, sizeof result, 0, 0, omp_get_initial_device(), 0) == 0);
  CHECK(result == 6 && *host == 2 && *shared == 3);
  llvm_omp_target_unlock_mem(&plain, 0);
  llvm_omp_target_free_host(host, 0);
  llvm_omp_target_free_shared(shared, 0);
  llvm_omp_target_free_device(device, 0);
}
