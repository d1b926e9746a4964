// omp_target_memset and its async form fill exactly the bytes named and return their pointer (OpenMP 6.0).
// CLANG: 18..
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  int dev = omp_get_default_device();
  unsigned char bytes[101] = {0};
#pragma omp target data map(tofrom : bytes)
  {
    unsigned char *device = omp_get_mapped_ptr(bytes, dev);
    CHECK(omp_target_memset(device + 3, 0x1A5, 37, dev) == device + 3);
    CHECK(omp_target_memset(device, 0xFF, 0, dev) == device);
    CHECK(omp_target_memset_async(device + 90, 7, 11, dev, 0, NULL) == device + 90);
#pragma omp taskwait
    CHECK(bytes[3] == 0 && bytes[100] == 0);
  }
  for (int i = 0; i < 101; i++)
    CHECK(bytes[i] == (i >= 3 && i < 40 ? 0xA5 : i >= 90 ? 7 : 0));
}
