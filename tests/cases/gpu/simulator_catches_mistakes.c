// A program that passes fails once the simulator drops the runtime's waits, or spoils its launch environment.
// CLANG: 19
// BUILD: $CC -O2 $SRC -o a
// SIMULATED: export SIM_DELAY=20000; quiet ./a && { SIM_SABOTAGE=no-sync ./a 2> err; [[ $? =~ ^(3|86)$ ]]; }
// SIMULATED: SIM_SABOTAGE=launch-environment ends 86 0 0 ./a && says 'sim: violation:.*(launch environment|reduction)'
#include "gpu.h"

int main(void) {
  for (int round = 1; round <= 5; round++) {
    int sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < 1000; i++) sum += round * ON_DEVICE;
    CHECK(sum == 1000 * round);
  }
}
