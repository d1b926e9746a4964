// A library that requires unified_shared_memory is warned of whenever it is opened: if the program does not, and if
// a device in use cannot reach host memory.
// CLANG: 14 19 22
// BUILD: $CC -O1 $SRC -o a && $CC -O1 -shared -fPIC -DLIBRARY $SRC -o unified.so
// RUN: for when in early late; do warns ./a $when && says 'unified.so requires unified_shared_memory and .*a does not' || exit; done
// RUN: wrap_host_plugin && for when in early late; do ends 0 0 2 ./a $when && says 'device 0 .* reaches only' || exit; done
#if defined WRAPPER
#include "../plugins/wrapper.h"

static void describe(uint32_t device, Omptarget_DeviceInfo *info) {
  inner.describe(device, info);
  info->capabilities = 0;
}

static void change(void) { table.describe = describe; }
#elif defined LIBRARY
#pragma omp requires unified_shared_memory

void increment(int *value) {
#pragma omp target
  ++*value;
}
#else
#include "../check.h"

int main(int argc, char **argv) {
  if (argv[1][0] == 'l') require_device_with_own_memory();
  int value = 0;
  ((void (*)(int *))dlsym(dlopen("./unified.so", RTLD_NOW), "increment"))(&value);
  CHECK(value == 1);
}
#endif
