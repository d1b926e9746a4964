// The host plugin named by REAL_PLUGIN, except that its FAIL_AT-th fallible call fails with kind FAIL_KIND.
#include <dlfcn.h>
#include <omptarget_plugin.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const Omptarget_PluginTable *real;
static Omptarget_PluginTable table;
static atomic_int calls;

static bool fails(const char *call, Omptarget_Fault *fault) {
  if (++calls != atoi(getenv("FAIL_AT"))) return false;
  fprintf(stderr, "failing %s\n", call);
  *fault = (Omptarget_Fault){.kind = atoi(getenv("FAIL_KIND")), .text = {"injected fault"}};
  return true;
}

#define LIST(...) __VA_ARGS__
#define FALLIBLE(X) \
  X(start, (uint32_t *count), (count)) \
  X(check_image, (uint32_t device, const uint8_t *image, size_t size), (device, image, size)) \
  X(open_device, (uint32_t device, int32_t number), (device, number)) \
  X(stage_image, (uint32_t device, const uint8_t *image, size_t size, void **staged), (device, image, size, staged)) \
  X(load_image, (void *image), (image)) \
  X(find_symbol, (void *image, Omptarget_Symbol symbol, size_t *found), (image, symbol, found)) \
  X(construct_image, (void *image, const Omptarget_IndirectCall *calls, size_t count), (image, calls, count)) \
  X(finalize_image, (void *image), (image)) \
  X(allocate, (uint32_t device, Omptarget_Request request, size_t *address), (device, request, address)) \
  X(pin, (uint32_t device, size_t host, size_t size, size_t *address), (device, host, size, address)) \
  X(unpin, (uint32_t device, size_t host), (device, host)) \
  X(submit, (uint32_t device, const Omptarget_Op *ops, size_t count), (device, ops, count))

#define WRAP(name, parameters, arguments) \
  static bool name(LIST parameters, Omptarget_Fault *fault) { \
    return !fails(#name, fault) && real->name(LIST arguments, fault); \
  }
FALLIBLE(WRAP)

const Omptarget_PluginTable *omptarget_plugin(const Omptarget_Services *services) {
  void *library = dlopen(getenv("REAL_PLUGIN"), RTLD_NOW);
  if (!library) abort();
  real = ((Omptarget_GetPlugin)dlsym(library, "omptarget_plugin"))(services);
  table = *real;
#define REPLACE(name, parameters, arguments) table.name = name;
  FALLIBLE(REPLACE)
  return &table;
}
