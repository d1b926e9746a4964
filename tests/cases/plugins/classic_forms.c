// Each form of the classic interface runs a program, and its optional functions are used in their order.
// CLANG: 19 22
// BUILD: $CC -O1 $SRC -o a
// BUILD: for f in 2019 13 16; do mkdir $f && cc -shared -fPIC -DFORM=$f $TESTS/support/classic_plugin.c -o $f/libomptarget.rtl.mock.so || exit; done
// RUN: LIBOMPTARGET_PLUGIN_PATH=2019 LIBOMPTARGET_HOST_DEVICES=0 quiet ./a && says 'init_requires 1$' '^run_target_team_region 2 3 100$'
// RUN: LIBOMPTARGET_PLUGIN_PATH=13 LIBOMPTARGET_HOST_DEVICES=0 quiet ./a && says '^run_target_team_region_async 2 3 100$' ^register_lib ^data_{submit_async,retrieve_async,exchange}
// RUN: LIBOMPTARGET_PLUGIN_PATH=16 LIBOMPTARGET_HOST_DEVICES=0 quiet ./a && says '^launch_kernel 2 3 100$' ^data_{lock,unlock} 'deinit_device 1' && [ "$(sed -n '1p;$p' err | xargs)" = 'init_plugin deinit_plugin' ]
// RUN: for f in init_device load_binary data_alloc data_submit_async launch_kernel synchronize; do FAIL=$f LIBOMPTARGET_PLUGIN_PATH=16 fatal ./a && says "__tgt_rtl_$f failed" || exit; done
// BUILD: mkdir undoing && echo 'int __tgt_rtl_unregister_lib(void) { return write(2, "unregister_lib\n", 15) < 0; }' | cc -shared -fPIC -DFORM=13 -include $TESTS/support/classic_plugin.c -x c - -o undoing/libomptarget.rtl.mock.so
// RUN: FAIL=load_binary LIBOMPTARGET_PLUGIN_PATH=undoing fatal ./a && says ^unregister_lib
// RUN: FAIL=register_lib LIBOMPTARGET_PLUGIN_PATH=undoing fatal ./a && says '__tgt_rtl_register_lib failed' && ! grep ^unregister_lib err
// BUILD: echo 'int main(void) { int x = 0; _Pragma("omp target map(x)") x++; return x != 1; }' | cat <(echo '#pragma omp requires unified_shared_memory') - > unified.c && $CC unified.c -o unified
// RUN: LIBOMPTARGET_PLUGIN_PATH=16 LIBOMPTARGET_HOST_DEVICES=0 "$PREFIX/bin/omptarget" inspect --json unified | grep '"meets_requires": true'
#include "every_operation.h"

int main(void) {
  every_operation();
  CHECK(omp_get_num_devices() == 2);
  void *(*lock)(void *, size_t, int) = dlsym(RTLD_DEFAULT, "llvm_omp_target_lock_mem");
  void (*unlock)(void *, int) = dlsym(RTLD_DEFAULT, "llvm_omp_target_unlock_mem");
  CHECK(lock(&resident, sizeof resident, 0) == &resident);
  unlock(&resident, 0);
}
