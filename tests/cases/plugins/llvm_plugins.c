// The host plugins of LLVM 14 and 16 run programs from older and newer compilers than their own.
// CLANG: 14..
// BUILD: $CC -O1 $SRC -o a && mkdir 14 16 nextgen
// BUILD: ln -s $STOCK14/libomptarget.rtl.x86_64.so 14 && ln -s $STOCK16/libomptarget.rtl.x86_64.so 16
// BUILD: ln -s $STOCK16/libomptarget.rtl.x86_64.nextgen.so nextgen
// RUN: export LIBOMPTARGET_PLUGIN_PATH=14; if ((RELEASE <= 20)); then quiet ./a; else fatal ./a && says load_binary; fi
// RUN: LIBOMPTARGET_PLUGIN_PATH=16 quiet ./a
// RUN: LIBOMPTARGET_PLUGIN_PATH=nextgen quiet ./a
#include "every_operation.h"

int main(void) {
  const char *(*uid_of)(int) = dlsym(RTLD_DEFAULT, "omp_get_uid_from_device");
  CHECK(omp_get_num_devices() == 4 && !strcmp(uid_of(3), "classic-x86_64-3"));
  every_operation();
}
