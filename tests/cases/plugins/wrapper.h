// A plugin that hands everything to the installed host plugin, apart from what `change` replaces in `table`.
// A case includes this when it is built with -DWRAPPER by `wrap_host_plugin` of expect.sh.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omptarget_plugin.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static Omptarget_PluginTable inner, table;
static const Omptarget_Services *runtime;
static void change(void);

// With -DGPU, this makes the runtime treat the device as a GPU.
static void describe_as_gpu(uint32_t device, Omptarget_DeviceInfo *info) {
  inner.describe(device, info);
  info->capabilities = Omptarget_COSTLY_CALLS;
}

const Omptarget_PluginTable *omptarget_plugin(const Omptarget_Services *services) {
  const Omptarget_PluginTable *(*get)(const Omptarget_Services *) = dlsym(dlopen(WRAPPER, RTLD_NOW), "omptarget_plugin");
  table = inner = *get(runtime = services);
#ifdef GPU
  table.describe = describe_as_gpu;
#endif
  change();
  return &table;
}
