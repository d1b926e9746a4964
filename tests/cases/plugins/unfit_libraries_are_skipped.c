// A library that lacks a required function is skipped with that reason, and the other plugins still serve.
// CLANG: 22
// BUILD: $CC -O1 $SRC -o a && embedded > sweep.sh
// RUN: . ./sweep.sh
//| export LIBOMPTARGET_PLUGIN_PATH=$PWD
//| skipped() { cc -shared -fPIC "${@:2}" -o libomptarget.rtl.unfit.so && warns ./a && says "skipping.*unfit.*$1"; }
//| mock=$TESTS/support/classic_plugin.c
//| for name in number_of_devices is_valid_binary init_device load_binary data_{alloc,submit,retrieve,delete} \
//|     run_target_region run_target_team_region; do
//|   skipped "export __tgt_rtl_$name\$" $mock -DFORM=2019 -D__tgt_rtl_$name=renamed || exit
//| done
//| skipped 'export __tgt_rtl_launch_kernel' $mock -DFORM=16 -D__tgt_rtl_launch_kernel=renamed || exit
//| skipped 'LLVM 17 or later' $mock -DFORM=16 -D__tgt_rtl_data_lock=__tgt_rtl_get_function || exit
//| skipped 'neither omptarget_plugin nor' -x c /dev/null
#include "../check.h"

int main(void) {
  CHECK(omp_get_num_devices() == 4);
  require_device_with_own_memory();
}
