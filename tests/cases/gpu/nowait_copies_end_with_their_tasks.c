// The copies of nowait directives and of omp_target_memcpy_async are done when their tasks are. Meanwhile other
// tasks and threads can use the same mappings, even with only one helper thread to end those tasks.
// DEVICES: cuda amdgpu virtual
// CLANG: 19 22
// RUN: quiet ./a && LIBOMP_NUM_HIDDEN_HELPER_THREADS=2 quiet ./a && LIBOMP_NUM_HIDDEN_HELPER_THREADS=1 quiet ./a
// SECONDS: 60
#include "gpu.h"

enum { SMALL = 16, LARGE = 1 << 19, READERS = 12 };
static int small[SMALL], large[LARGE], table[SMALL] = {5}, copy[LARGE];

int main(void) {
  int host = omp_get_initial_device(), *block = omp_target_alloc(sizeof large, 0);
  for (int round = 1; round <= 10; round++) {
    int seen[READERS][SMALL] = {0};
    small[0] = large[LARGE - 1] = round;
#pragma omp target enter data map(to : small, large, table) nowait depend(out : small)
    // Each of these either finds the table on its way in, or maps it first.
    for (int reader = 0; reader < READERS; reader++) {
      int *own = seen[reader];
#pragma omp target map(to : table) map(from : own[0 : 1]) nowait
      own[0] = table[0] * ON_DEVICE;
    }
    omp_target_is_present(large, 0);
#pragma omp target map(alloc : small, large) nowait depend(inout : small)
    small[0] += ON_DEVICE, large[LARGE - 1] += 2;
#pragma omp target update from(small) nowait depend(inout : small)
#pragma omp task depend(inout : small)
    CHECK(small[0] == round + 1 && large[LARGE - 1] == round);
#pragma omp target exit data map(from : large) map(release : small, table) nowait depend(inout : small)
    omp_target_is_present(large, 0);
#pragma omp taskwait
    CHECK(large[LARGE - 1] == round + 2 && !omp_target_is_present(large, 0) && !omp_target_is_present(table, 0));
    for (int reader = 0; reader < READERS; reader++) CHECK(seen[reader][0] == 5);

    omp_depend_t order;
#pragma omp depobj(order) depend(inout : block)
    CHECK(!omp_target_memcpy_async(block, large, sizeof large, 0, 0, 0, host, 1, &order));
    CHECK(!omp_target_memcpy_async(copy, block, sizeof large, 0, 0, host, 0, 1, &order));
#pragma omp taskwait
    CHECK(copy[LARGE - 1] == round + 2);
#pragma omp depobj(order) destroy
  }
  omp_target_free(block, 0);
}
