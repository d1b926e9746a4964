// A table may end early or go on beyond ours. A function beyond its size or its revision is not called, revision 0
// is refused, and a number that is in no enum does no harm.
// CLANG: 19
// RUN: for form in SHORT OLD LONG; do wrap_host_plugin -D$form && LIBOMPTARGET_PROFILE=trace.json LIBOMPTARGET_INFO=16 quiet ./a || exit; done
// RUN: wrap_host_plugin -DNUMBERS && LIBOMPTARGET_INFO=16 quiet ./a && says 'in Generic mode' && ! grep 'odd level' err
// RUN: wrap_host_plugin -DZERO && ends 3 0 1 ./a && says 'skipping.*revision 0'
#ifdef WRAPPER
#include "wrapper.h"

static void describe(uint32_t device, Omptarget_DeviceInfo *info) {
  setenv("WAS_USED", "1", 1);
  inner.describe(device, info);
}

static void describe_launch(uint32_t device, const Omptarget_Launch *launch, Omptarget_Granted *granted) {
  granted->mode = 1000;
  runtime->log(1000, (const uint8_t *)"odd level", 9);
}

static void change(void) {
  table.describe = describe;
#if defined(SHORT)
  table.size = offsetof(Omptarget_PluginTable, describe_launch) + 4;
  table.describe_launch = (void *)abort, table.request_times = (void *)abort;
#elif defined(OLD)
  table.version = 1, table.request_times = (void *)abort;
#elif defined(LONG)
  table.size += 64, table.version += 1;
#elif defined(NUMBERS)
  table.describe_launch = describe_launch;
#elif defined(ZERO)
  table.version = 0;
#endif
}
#else
#include "../check.h"

int main(void) {
  require_device_with_own_memory();
  CHECK(getenv("WAS_USED"));
}
#endif
