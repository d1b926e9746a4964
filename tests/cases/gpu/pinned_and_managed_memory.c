// Pinned, managed and locked memory can be used in place, mapped like any other, and copied to and from.
// DEVICES: cuda amdgpu virtual
// CLANG: 16 19
// BUILD: $CC -O2 $SRC -o a
// RUN: quiet ./a
#include "gpu.h"

void *llvm_omp_target_lock_mem(void *host, size_t size, int device);
void llvm_omp_target_unlock_mem(void *host, int device);
void llvm_omp_target_free_host(void *block, int device);
void llvm_omp_target_free_shared(void *block, int device);

static void map_and_copy(int *data, int n) {
  for (int i = 0; i < n; i++) data[i] = i;
  int *copy = omp_target_alloc(n * sizeof *data, 0);
  CHECK(omp_target_memcpy(copy, data, n * sizeof *data, 0, 0, 0, omp_get_initial_device()) == 0);
#pragma omp target data map(tofrom : data[0:n])
  {
    // Copies from such memory are truly asynchronous, so they must have ended by now.
    memset(data, 0, n * sizeof *data);
#pragma omp target teams distribute parallel for is_device_ptr(copy)
    for (int i = 0; i < n; i++) data[i] += copy[i] + ON_DEVICE;
    CHECK(data[n - 1] == 0);
  }
  for (int i = 0; i < n; i++) CHECK(data[i] == 2 * i + 1);
  omp_target_free(copy, 0);
}

static void use_in_place(int *data, int n) {
  map_and_copy(data, n);
#pragma omp target teams distribute parallel for is_device_ptr(data)
  for (int i = 0; i < n; i++) data[i] -= i;
  for (int i = 0; i < n; i++) CHECK(data[i] == i + 1);
}

int main(void) {
  for (int n = 3; n < 2000000; n *= 80) {
    size_t size = n * sizeof(int);
    int *host = llvm_omp_target_alloc_host(size, 0), *shared = llvm_omp_target_alloc_shared(size, 0);
    int *plain = malloc(size);
    CHECK(host && shared && llvm_omp_target_lock_mem(plain, size, 0));
    use_in_place(host, n);
    use_in_place(shared, n);
    map_and_copy(plain, n);
    llvm_omp_target_unlock_mem(plain, 0);
    map_and_copy(plain, n);
    free(plain);
    llvm_omp_target_free_host(host, 0);
    llvm_omp_target_free_shared(shared, 0);
  }
}
