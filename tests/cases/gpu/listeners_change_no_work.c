// The GPU gets the same copies and launches with and without each listener, and nowait constructs stay queued.
// Only a tool that wants a callback around each operation gets them one by one.
// CLANG: 19 22
// BUILD: $CC -O2 -g -rdynamic $SRC -o a
// RUN: quiet ./a && TOOL=single quiet ./a && LIBOMPTARGET_PROFILE=trace.json quiet ./a
// SIMULATED: . <(embedded)
//| export LIBOMP_NUM_HIDDEN_HELPER_THREADS=1 # with no thread to spare, every nowait construct is polled
//| work() {
//|   record env "$@" ./a || return
//|   grep -E ' launch | copy |^# copy ' trace | sed -E 's/host: [0-9a-f]+//; s/parameters=.*//'
//|   for section in region enter update exit memcpy; do calls_in $section | grep -m 1 -E 'cuStreamQuery|hsa_signal_load'; done
//| }
//| work NONE=1 >plain; (($(grep -c ' launch __omp' plain) == 7 && $(grep -c 'copy ' plain) > 15)) || ! cat plain || exit
//| (($(grep -cE 'cuStreamQuery|hsa_signal_load' plain) == 5)) || ! cat plain || exit
//| for listener in LIBOMPTARGET_{SUMMARY=1,PROFILE=trace.json,INFO=-1,DEBUG=2} TOOL=single; do
//|   diff -u plain <(work $listener) || ! echo "with $listener" || exit
//| done
//| work TOOL=emi >split; (($(grep -c 'copy ' split) > $(grep -c 'copy ' plain)))
#include "gpu.h"
#include <omp-tools.h>

static int operations;

static void count(void) { __atomic_fetch_add(&operations, 1, __ATOMIC_RELAXED); }

static int initialize(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  int is_emi = !strcmp(getenv("TOOL"), "emi");
  set(is_emi ? ompt_callback_target_data_op_emi : ompt_callback_target_data_op, count);
  set(is_emi ? ompt_callback_target_submit_emi : ompt_callback_target_submit, count);
  set(ompt_callback_target_emi, count);
  return 1;
}

static void finalize(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return getenv("TOOL") ? &tool : NULL;
}

enum { LARGE = 1 << 18 };
static _Alignas(16) int a[4], b[4], c[4], d[4], e[4], f[4], g[4], h[4], large[LARGE], weights[4] = {1, 2, 3, 4};
static struct { int *values; } holder = {a};

int main(void) {
#pragma omp target map(a, b, c, d, e, f, g, h)
  a[0] += ON_DEVICE, b[1]++, c[2]++, d[3]++, e[0]++, f[1]++, g[2]++, h[3]++;
#pragma omp target map(large) firstprivate(weights)
  large[LARGE - 1] += weights[1];
#pragma omp target map(holder, holder.values[0 : 4])
  holder.values[1]++;
  // The second of these is lazy, unless a tool has callbacks. The items are not in the order of their addresses.
  for (int round = 0, *low = large, *high = large + 4096, *middle = large + 64; round < 2; round++) {
#pragma omp target map(from : low[0 : 4]) map(to : high[0 : 2048]) map(from : middle[0 : 4])
    {
      int *first = low, value = high[0];
      *first = *middle = value;
    }
  }
#pragma omp target data map(a, b, c, d)
  {
#pragma omp target map(alloc : a)
    a[2]++;
#pragma omp target update from(a, b)
  }
  section("region");
#pragma omp target map(a, b) nowait
  a[3]++, b[0]++;
#pragma omp taskwait
  section("enter");
#pragma omp target enter data map(to : a, b, large) nowait
#pragma omp taskwait
  section("update");
#pragma omp target update to(a, b) nowait
#pragma omp taskwait
  section("memcpy");
  CHECK(!omp_target_memcpy_async(omp_get_mapped_ptr(b, 0), a, sizeof a, 0, 0, 0, omp_get_initial_device(), 0, NULL));
#pragma omp taskwait
  section("exit");
#pragma omp target exit data map(from : a, b, large) nowait
#pragma omp taskwait
  CHECK(b[0] == 1 && b[1] == 1 && b[2] == 1 && b[3] == 1 && large[LARGE - 1] == 2);
  CHECK(!getenv("TOOL") == !operations);
}
