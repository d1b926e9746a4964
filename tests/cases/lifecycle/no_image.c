// With no image registered, with or without libomp, the host is the only device and the routines work on it.
// CLANG: 22
// BUILD: cc $SRC -o a -ldl
// RUN: quiet ./a && LD_PRELOAD=libomp.so.5 quiet ./a
#include <assert.h>
#include <dlfcn.h>
#include <stddef.h>

#define CALL(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(runtime, name))

int main(void) {
  void *runtime = dlopen("libomptarget.so", RTLD_NOW);
  assert(runtime && dlsym(runtime, "__tgt_get_num_devices"));
  assert(CALL(int, "omp_get_num_devices", void)() == 0 && CALL(int, "omp_get_initial_device", void)() == 0);
  int value = 5, *copy = CALL(void *, "omp_target_alloc", size_t, int)(sizeof value, 0);
  assert(copy);
  assert(CALL(int, "omp_target_memcpy", void *, void *, size_t, size_t, size_t, int, int)(
             copy, &value, sizeof value, 0, 0, 0, 0) == 0);
  assert(*copy == 5);
  CALL(void, "omp_target_free", void *, int)(copy, 0);
  assert(dlclose(runtime) == 0);
}
