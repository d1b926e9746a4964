// A declare target link variable is present only while it is mapped, and device functions reach each new copy.
// CLANG: 13..
// GPUS: 2
// MISTAKE: stale-host-read
#include "../check.h"

int table[4] = {1, 2, 3, 4};
#pragma omp declare target link(table)

#pragma omp declare target
void bump(int by) { table[3] += by; }
#pragma omp end declare target

int main(void) {
  require_device_with_own_memory();
  for (int round = 0; round < 4; round++) {
    int device = round % 2;
    CHECK(!omp_target_is_present(table, device));
    table[3] = 100 * round;
#pragma omp target data device(device) map(tofrom : table)
    {
#pragma omp target device(device)
      bump(5);
      CHECK(omp_target_is_present(table, device) && table[3] == 100 * round);
    }
    CHECK(table[3] == 100 * round + 5);
  }
}
