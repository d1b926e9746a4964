// use_device_ptr translates a pointer to mapped data and leaves a device pointer as it is (OpenMP 5.1).
// CLANG: 13..
// BUILD: $CC -O1 -fopenmp-version=51 $SRC -o a
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int dev = omp_get_default_device();
  int host[4] = {0}, *mapped = host;
  int *raw = omp_target_alloc(sizeof host, dev), *const raw_before = raw;
  int *mapped_inside = NULL, *raw_inside = NULL;
#pragma omp target data map(to : host)
#pragma omp target data use_device_ptr(mapped, raw)
  {
    mapped_inside = mapped;
    raw_inside = raw;
  }
  CHECK(mapped_inside != NULL && mapped_inside != host);
  CHECK(raw_inside == raw_before);
  omp_target_free(raw, dev);
}
