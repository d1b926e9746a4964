// The summary's peak does not count mappings that a hard pause has dropped.
// CLANG: 19
// RUN: LIBOMPTARGET_SUMMARY=1 quiet ./a && says 'peak device memory: 1.0 MiB'
#include "../check.h"

static char data[1 << 20];
int tgt_pause_resource(int kind, int device) __attribute__((weak));

int main(void) {
  for (int round = 0; round < 4; round++) {
#pragma omp target enter data map(to : data)
    CHECK(omp_target_is_present(data, 0) && !tgt_pause_resource(omp_pause_hard, 0) && !omp_target_is_present(data, 0));
  }
}
