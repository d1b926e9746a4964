// Whichever plugin call fails, the result is right, or an error code, or one error message and an abort.
// BUILD: $CC -O1 -g $SRC -o a -ldl && embedded > sweep.sh && mkdir plugins
// BUILD: cc -shared -fPIC -I$PREFIX/include $TESTS/support/failing_plugin.c -o plugins/libomptarget.rtl.x86_64.so -ldl
// RUN: FAIL_KIND=0 && . ./sweep.sh
// RUN: FAIL_KIND=1 && . ./sweep.sh
// RUN: FAIL_KIND=0 OMP_TARGET_OFFLOAD=DEFAULT && . ./sweep.sh
// SECONDS: 120
//| export LIBOMPTARGET_PLUGIN_PATH=$PWD/plugins REAL_PLUGIN=$PREFIX/lib/omptarget/libomptarget.rtl.x86_64.so
//| export FAIL_KIND FAIL_AT
//| : > failed
//| for ((FAIL_AT = 1; ; FAIL_AT++)); do
//|   ./a > out 2> err
//|   ending="$? $(grep -c '^omptarget: error: ' err)"
//|   grep '^failing ' err >> failed || break
//|   case $ending in
//|     '0 0') ;;
//|     '134 1') says 'injected fault' || exit ;;
//|     *) cat out err; echo "call $FAIL_AT: status and errors are $ending"; exit 1 ;;
//|   esac
//| done
//| [ "$ending" = '0 0' ] && [ "$(cat out)" = 'on a device' ] || { cat out err; exit 1; }
//| for call in start check_image open_device stage_image load_image find_symbol allocate pin unpin submit; do
//|   grep -qx "failing $call" failed || { echo "$call was never reached"; exit 1; }
//| done
#include "../check.h"

#pragma omp declare target
int offset = 5;
#pragma omp end declare target

static void constructs(void) {
  static int values[100000];
  struct { int *values; } holder = {values};
  int on_device = 0;
  values[0] = 1;
#pragma omp target data map(tofrom : holder, holder.values[0:100000])
  {
#pragma omp target map(from : on_device)
    holder.values[1] = holder.values[0] + offset++, on_device = ON_DEVICE;
    values[0] = 10;
#pragma omp target update to(values[0:1])
#pragma omp target
    holder.values[2] = holder.values[0] + holder.values[1];
#pragma omp target update from(offset)
  }
  CHECK(values[0] == 10 && values[1] == 6 && values[2] == 16 && offset == 6 && holder.values == values);
  puts(on_device ? "on a device" : "on the host");
}

static void routines(void) {
  int host = omp_get_initial_device(), in = 7, out = 0;
  int *first = omp_target_alloc(sizeof in, 0), *second = omp_target_alloc(sizeof in, 1);
  int failed = !first || !second || omp_target_memcpy(first, &in, sizeof in, 0, 0, 0, host) ||
               omp_target_memcpy(second, first, sizeof in, 0, 0, 1, 0) ||
               omp_target_memcpy(&out, second, sizeof in, 0, 0, host, 1);
  CHECK(failed || out == 7);
  if (failed) puts("error code");
  omp_target_free(first, 0);
  omp_target_free(second, 1);

  void *(*lock)(void *, size_t, int) = dlsym(RTLD_DEFAULT, "llvm_omp_target_lock_mem");
  void (*unlock)(void *, int) = dlsym(RTLD_DEFAULT, "llvm_omp_target_unlock_mem");
  if (lock(&in, sizeof in, 0)) unlock(&in, 0);
}

int main(void) {
  constructs();
  routines();
}
