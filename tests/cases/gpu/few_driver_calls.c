// No driver call is made before main, and a construct that has run before takes just the calls that docs/gpus.md
// gives. So it does in an image with an RPC client, whose server is running.
// CLANG: 19 22
// BUILD: $CC -O2 $SRC -o a && $CC -O2 -DRPC $SRC -o rpc
// SIMULATED: . <(embedded)
//| export LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT=60000000 # on a busy machine a wait would time out, and be repeated
//| for program in a rpc; do
//|   record ./$program && [ "$(head -n 1 calls)" = '== warming' ] || exit
//|   while IFS=: read -r section row; do
//|     called $(awk -F' *[|] *' "\$2 == \"$row\" { print \$$(by_gpu 3 5) }" "$TESTS/../docs/gpus.md") '.+' $section || exit
//|   done <<< $'empty:An empty region\nsmall:A region with 8 small maps\nlarge:A region with a 1 MiB map\nreduction:A teams reduction\ndata:`target data` with 8 small maps'
//| done
#include "gpu.h"

#ifdef RPC
#pragma omp declare target
int __llvm_rpc_client[138];
#pragma omp end declare target

// Never called: it makes the image's code use the client.
void use_client(void) {
#pragma omp target
  __llvm_rpc_client[0]++;
}
#endif

enum { LARGE = 1 << 18, ROUNDS = 3 };
static _Alignas(16) int a[4], b[4], c[4], d[4], e[4], f[4], g[4], h[4], large[LARGE], present[1000];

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
    if (is_counted) section("data");
#pragma omp target data map(a, b, c, d, e, f, g, h)
    {}
    CHECK(a[0] == round && h[3] == round && large[LARGE - 1] == round && sum == 499500);
  }
  section("exit");
}
