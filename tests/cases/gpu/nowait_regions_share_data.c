// Nowait regions that map, share and unmap data at once see each other's results just as their dependences say.
// DEVICES: cuda amdgpu virtual
// RUN: quiet ./a
// SIMULATED: for seed in 1 2 3; do SIM_SEED=$seed SIM_DELAY=300 quiet ./a || exit; done
#include "gpu.h"

enum { READERS = 6, N = 3000, ROUNDS = 8 };

int main(void) {
  static int input[N], outputs[READERS][N];
  for (int round = 1; round <= ROUNDS; round++) {
#pragma omp target nowait map(tofrom : input) depend(inout : input)
    for (int i = 0; i < N; i++) input[i] += ON_DEVICE * i;
    // Whichever comes first uploads the input, and the others must wait for that copy.
    for (int reader = 0; reader < READERS; reader++) {
      int *output = outputs[reader];
#pragma omp target nowait map(to : input) map(tofrom : output[0:N]) depend(in : input)
      for (int i = 0; i < N; i++) output[i] += input[i] * reader + round;
    }
  }
#pragma omp taskwait
  const int sum = ROUNDS * (ROUNDS + 1) / 2;
  for (int reader = 0; reader < READERS; reader++)
    for (int i = 0; i < N; i++) CHECK(outputs[reader][i] == sum * (i * reader + 1));
  CHECK(!omp_target_is_present(input, 0));
}
