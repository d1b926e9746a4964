// No driver call is made before main, and a construct that has run before takes few. LLVM 19 takes 24 before main,
// then 2, 58, 13 and 12 CUDA calls; or 98, then 5, 117, 22 and 26 HSA calls.
// BUILD: $CC -O2 $SRC -o a
// SIMULATED: record ./a && [ "$(head -n 1 calls)" = '== warming' ]
// SIMULATED: [ $DEVICE != cuda ] || at_most 3 empty
// SIMULATED: at_most $(by_gpu 8 30) small && at_most $(by_gpu 6 18) large && at_most $(by_gpu 6 18) reduction
#include "gpu.h"

enum { LARGE = 1 << 18, ROUNDS = 3 };
static int a[4], b[4], c[4], d[4], e[4], f[4], g[4], h[4], large[LARGE], present[1000];

int main(void) {
  section("warming");
  for (int i = 0; i < 1000; i++) present[i] = i;
#pragma omp target enter data map(to : present)
  for (int round = 1; round <= ROUNDS; round++) {
    int is_counted = round == ROUNDS, sum = 0;
    if (is_counted) section("empty");
#pragma omp target
    {}
    if (is_counted) section("small");
#pragma omp target map(a, b, c, d, e, f, g, h)
    a[0] += ON_DEVICE, b[1]++, c[2]++, d[3]++, e[0]++, f[1]++, g[2]++, h[3]++;
    if (is_counted) section("large");
#pragma omp target map(large)
    large[LARGE - 1] += ON_DEVICE;
    if (is_counted) section("reduction");
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < 1000; i++) sum += present[i] * ON_DEVICE;
    CHECK(a[0] == round && h[3] == round && large[LARGE - 1] == round && sum == 499500);
  }
  section("exit");
}
