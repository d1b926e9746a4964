// 1,000,000 mappings can be live at once, each is found again, and all are copied back and removed.
#include "../check.h"

enum { N = 1000000 };

// Visits every slot once, in a scattered order.
static long slot(long i, long stride) { return i * stride % N; }

int main(void) {
  long *cells = calloc(2 * N, sizeof *cells);
  int device = omp_get_default_device();
  for (long i = 0; i < N; i++) {
    long *p = cells + 2 * slot(i, 7);
    *p = slot(i, 7);
#pragma omp target enter data map(to : p[0:1])
    *p = -1;
  }
  for (long i = 0; i < N; i += 1000) {
    long *p = cells + 2 * i;
    CHECK(omp_target_is_present(p, device) && !omp_target_is_present(p + 1, device));
#pragma omp target map(tofrom : p[0:1])
    *p += omp_is_initial_device() ? 0 : N;
    CHECK(*p == -1);
  }
  for (long i = 0; i < N; i++) {
    long *p = cells + 2 * slot(i, 3);
#pragma omp target exit data map(from : p[0:1])
  }
  for (long i = 0; i < N; i++) CHECK(cells[2 * i] == (i % 1000 ? i : i + N));
  for (long i = 0; i < N; i += 999) CHECK(!omp_target_is_present(cells + 2 * i, device));
}
