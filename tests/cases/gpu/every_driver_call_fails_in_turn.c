// Whichever driver call fails, the result is right, or an error code, or one error that gives the driver's, and an abort.
// CLANG: 19
// GPUS: 2
// BUILD: $CC -O2 -g $SRC -o a
// SIMULATED: . <(embedded)
// SECONDS: 180
//| record ./a && [ ! -s out ] || exit
//| errors=0
//| for ((call = 1; call <= $(wc -l < calls); call++)); do
//|   SIM_FAIL="*:$call" ./a > out 2> err
//|   case "$? $(grep -c '^omptarget: error: ' err)" in
//|     '0 0') ;;
//|     '134 1') says "$(by_gpu 'CUDA_ERROR|\bcu[A-Z]' 'HSA_STATUS|\bhsa_')" && ((++errors)) ;;
//|     *) cat out err; false ;;
//|   esac || { echo "with SIM_FAIL=*:$call, near $(sed -n ${call}p calls)"; exit 1; }
//| done
//| ((errors >= 10))
#include "gpu.h"

#pragma omp declare target
int offset = 5;
#pragma omp end declare target

static void constructs(void) {
  enum { N = 1 << 19 };
  static int values[N], grid[4][4];
  int sum = 0, on_device = 0;
  values[0] = 1;
#pragma omp target data map(tofrom : values, grid)
  {
#pragma omp target map(from : on_device) nowait
    values[1] = values[0] + offset++, on_device = ON_DEVICE;
#pragma omp taskwait
    grid[1][1] = grid[2][2] = 10;
#pragma omp target update to(grid[1:2][1:2])
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < 4; i++) sum += values[i] + grid[i][i];
#pragma omp target update from(offset)
  }
  CHECK(on_device && values[1] == 6 && sum == 27 && offset == 6);
}

static void routines(void) {
  int host = omp_get_initial_device(), in = 7, out = 0;
  // A GPU that fails to describe itself is left out.
  int other = omp_get_num_devices() - 1;
  int *first = omp_target_alloc(sizeof in, 0), *second = omp_target_alloc(sizeof in, other);
  int failed = !first || !second || omp_target_memcpy(first, &in, sizeof in, 0, 0, 0, host) ||
               omp_target_memcpy(second, first, sizeof in, 0, 0, other, 0) ||
               omp_target_memcpy(&out, second, sizeof in, 0, 0, host, other);
  CHECK(failed || out == 7);
  if (failed) puts("error code");
  omp_target_free(first, 0);
  omp_target_free(second, other);
}

int main(void) {
  constructs();
  routines();
}
