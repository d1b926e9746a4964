// Makes the default device do each kind of operation that a batch can hold.
#include "../check.h"
#include <stdint.h>
#include <string.h>

#pragma omp declare target
int resident = 5;
#pragma omp end declare target

static void kernels_and_pointers(void) {
  _Alignas(256) char aligned[256] = {7};
  int values[100] = {0}, before = 0, is_aligned = 0;
  struct { int scale, *values; } holder = {3, values};
  resident = 50;
#pragma omp target map(to : aligned) map(from : before, is_aligned)
  {
    volatile uintptr_t address = (uintptr_t)aligned;
    before = resident++, is_aligned = address % 256 == 0 && aligned[0] == 7;
  }
#pragma omp target update from(resident)
  CHECK(before == 5 && resident == 6 && is_aligned);

#pragma omp target data map(to : holder) map(tofrom : holder.values[0 : 100])
  {
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(3)
    for (int i = 0; i < 100; i++) holder.values[i] = i * holder.scale;
    CHECK(values[99] == 0);
  }
  CHECK(values[1] == 3 && values[99] == 297);
}

// Larger than the pieces in which the runtime stands in for what a plugin lacks.
enum { SIZE = (2 << 20) + 3 };

static void memory_routines(void) {
  void *(*set)(void *, int, size_t, int) = dlsym(RTLD_DEFAULT, "omp_target_memset");
  int host = omp_get_initial_device(), last = omp_get_num_devices() - 1;
  char *first = omp_target_alloc(SIZE, 0), *second = omp_target_alloc(SIZE, last), *back = calloc(SIZE, 1);
  CHECK(first && second);
  set(first, 'a', SIZE, 0);

  const size_t volume[] = {2, 2}, at[] = {1, 1}, origin[] = {0, 0}, shape[] = {3, 4};
  CHECK(!omp_target_memcpy_rect(first, "wxyz", 1, 2, volume, at, origin, shape, volume, 0, host));
  CHECK(!omp_target_memcpy(first, "e", 1, SIZE - 2, 0, 0, host));
  CHECK(!omp_target_memcpy(second, first, SIZE, 0, 0, last, 0));
  CHECK(!omp_target_memcpy(back, second, SIZE, 0, 0, host, last));
  CHECK(!memcmp(back, "aaaaawxaayza", 12) && !memcmp(back + SIZE - 3, "aea", 3));
  for (int i = 12; i < SIZE - 3; i++) CHECK(back[i] == 'a');
  omp_target_free(first, 0);
  omp_target_free(second, last);
  free(back);
}

static void every_operation(void) {
  require_device_with_own_memory();
  kernels_and_pointers();
  memory_routines();
}
