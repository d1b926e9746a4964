// Past each documented limit there is a quick refusal that names it, and no crash.
// CLANG: 22
// BUILD: $CC -O1 -I$PREFIX/include $SRC $PREFIX/lib/libomptarget.so -o a
// RUN: ./a dimensions 2> err && grep -q 'limit is 1 to 32' err && grep -q 'too large to exist' err
// RUN: ./a items 2> err; [ $? = 134 ] && grep -q '65536 list items, and the limit is 65535' err
// RUN: ./a size 2> err; [ $? = 134 ] && grep -q 'impossible size' err
// RUN: ./a depth 2> err; [ $? = 134 ] && grep -q 'nests deeper than the stack' err
// RUN: ./a version 2> err; [ $? = 134 ] && grep -q 'argument version 9' err
#include "../check.h"
#include <stdint.h>
#include <string.h>

void __tgt_target_data_begin_mapper(void *, int64_t, int32_t, void **, void **, int64_t *, int64_t *, void **, void **);
void __tgt_push_mapper_component(void *, void *, void *, int64_t, int64_t, void *);
int __tgt_target_kernel(void *, int64_t, int32_t, int32_t, void *, void *);

// What a compiler would make for a list whose last node points to its first.
static void cyclic_mapper(void *handle, void *base, void *begin, int64_t size, int64_t type, void *name) {
  __tgt_push_mapper_component(handle, base, begin, size, type, name);
  void (*volatile next)(void *, void *, void *, int64_t, int64_t, void *) = cyclic_mapper;
  next(handle, base, begin, size, type, name);
  next = NULL;
}

static void dimensions(void) {
  const int host = omp_get_initial_device(), most = omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 0, host);
  size_t ones[64], zeros[64] = {0}, huge[] = {1, SIZE_MAX / 2, 4};
  for (int i = 0; i < 64; i++) ones[i] = 1;
  char value = 7, *device = omp_target_alloc(1, 0);
  CHECK(most == 32);
  CHECK(omp_target_memcpy_rect(device, &value, 1, most, ones, zeros, zeros, ones, ones, 0, host) == 0);
  CHECK(omp_target_memcpy_rect(device, &value, 1, most + 1, ones, zeros, zeros, ones, ones, 0, host) != 0);
  CHECK(omp_target_memcpy_rect(device, &value, 1, 3, ones, zeros, zeros, huge, ones, 0, host) != 0);
  CHECK(omp_target_memcpy(device, &value, 2, SIZE_MAX, 0, 0, host) != 0);
  omp_target_free(device, 0);
}

int main(int argc, char **argv) {
  require_device_with_own_memory();
  long data = 0;
  void *address = &data, *mapper = cyclic_mapper;
  int64_t size = sizeof data, negative = -8, to = 1;
  uint32_t kernel_args[32] = {9};
  if (!strcmp(argv[1], "dimensions")) dimensions();
  if (!strcmp(argv[1], "items")) __tgt_target_data_begin_mapper(NULL, 0, 65536, &address, &address, &size, &to, NULL, NULL);
  if (!strcmp(argv[1], "size")) __tgt_target_data_begin_mapper(NULL, 0, 1, &address, &address, &negative, &to, NULL, NULL);
  if (!strcmp(argv[1], "depth")) __tgt_target_data_begin_mapper(NULL, 0, 1, &address, &address, &size, &to, NULL, &mapper);
  if (!strcmp(argv[1], "version")) __tgt_target_kernel(NULL, 0, 1, 1, &data, kernel_args);
}
