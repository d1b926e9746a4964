// Copies of sizes around each power of two, at odd addresses, move every byte and no other: up, across and down.
// DEVICES: cuda amdgpu virtual
// BUILD: $CC -O2 $SRC -o a
// RUN: quiet ./a
#include "gpu.h"

enum { MARGIN = 3, LARGEST = 1 << 25, PRIVATE = 20000 };

static void round_trip(unsigned char *data, unsigned char *back, size_t size) {
  const int host = omp_get_initial_device();
  unsigned char *middle = data + MARGIN, *other = omp_target_alloc(size + 1, 0);
  for (size_t i = 0; i < size; i++) middle[i] = (i + size) % 251;
  memset(back, 0xEE, size + 2 * MARGIN);
#pragma omp target data map(to : middle[0:size])
  {
    // The source may change as soon as the directive has ended.
    memset(middle, 0, size);
#pragma omp target map(alloc : middle[0:size])
    middle[size - 1] += ON_DEVICE;
#pragma omp target data use_device_ptr(middle)
    CHECK(omp_target_memcpy(other, middle, size, 1, 0, 0, 0) == 0);
  }
  CHECK(omp_target_memcpy(back, other, size, MARGIN, 1, host, 0) == 0);
  omp_target_free(other, 0);
  back[MARGIN + size - 1]--;
  for (size_t i = 0; i < size; i++) CHECK(back[MARGIN + i] == (i + size) % 251);
  for (int i = 0; i < MARGIN; i++) CHECK(back[i] == 0xEE && back[MARGIN + size + i] == 0xEE);
}

// More in one construct than a staging buffer is likely to hold, with a private copy after the others.
static void many_at_once(int *data, int n) {
  int *a = data, *b = a + n + 1, *c = b + n + 1, *d = c + n + 1, private[PRIVATE];
  for (int i = 0; i < n; i++) a[i] = i, b[i] = 2 * i, c[i] = 3 * i;
  for (int i = 0; i < PRIVATE; i++) private[i] = n + i;
#pragma omp target map(to : a[0:n]) map(tofrom : b[0:n], c[0:n]) map(from : d[0:n]) firstprivate(private)
  for (int i = 0; i < n; i++) d[i] = a[i] + b[i]++ + c[i]++ + private[i % PRIVATE] * ON_DEVICE;
  for (int i = 0; i < n; i++) CHECK(b[i] == 2 * i + 1 && c[i] == 3 * i + 1 && d[i] == 6 * i + n + i % PRIVATE);
}

int main(void) {
  unsigned char *data = malloc(LARGEST + 64), *back = malloc(LARGEST + 64);
  for (size_t size = 2; size <= 1 << 22; size *= 2)
    for (int nudge = -1; nudge <= 1; nudge++) round_trip(data, back, size + nudge);
  round_trip(data, back, LARGEST + 5);
  for (int n = 1; n < 1 << 20; n *= 3) many_at_once((int *)data, n);
}
