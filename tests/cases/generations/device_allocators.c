// OpenMP 6.0's allocators give memory of a device, or memory that several can use.
// CLANG: 21 23
// RUN: LIBOMPTARGET_SUMMARY=1 quiet ./a && says 'peak device memory: .* on device 1' '2 .* omp_target_free'
#include "../check.h"
#include <stdint.h>

int main(void) {
  require_device_with_own_memory();
  omp_alloctrait_t aligned = {omp_atk_alignment, 2048};
  omp_allocator_handle_t own = omp_init_allocator(omp_get_device_memspace(1, omp_default_mem_space), 1, &aligned);
  omp_allocator_handle_t shared = omp_get_devices_and_host_allocator(2, (int[]){1, 2}, omp_default_mem_space);
  CHECK(own != omp_null_allocator && shared != omp_null_allocator);
  int *scratch = omp_alloc(100, own), *result = omp_alloc(sizeof *result, shared);
  CHECK(scratch && result && (uintptr_t)scratch % 2048 == 0);
#pragma omp target device(1) is_device_ptr(scratch, result)
  scratch[24] = 41, *result = scratch[24] + ON_DEVICE;
  CHECK(*result == 42);
  omp_free(scratch, own);
  omp_free(result, shared);
}
