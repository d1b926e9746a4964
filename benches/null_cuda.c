// A CUDA driver that costs nothing, for timing the runtime's own work.
#include "null_driver.h"

enum { NOT_FOUND = 500, NOT_READY = 600 };
typedef struct { double busy_until; } Stream, Event;
static Stream legacy;

static Stream *stream(Stream *s) { return (uintptr_t)s > 2 ? s : &legacy; }
static int finish(Stream *s) {
  while (is_before(s->busy_until)) {}
  return 0;
}

int cuLaunchKernel(void *f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, Stream *s, void **parameters, void **extra) {
  return stream(s)->busy_until = after_kernel(stream(s)->busy_until), 0;
}
int cuStreamSynchronize(Stream *s) { return finish(stream(s)); }
int cuEventSynchronize(Event *e) { return finish(e); }
int cuStreamQuery(Stream *s) { return is_before(stream(s)->busy_until) ? NOT_READY : 0; }
int cuEventQuery(Event *e) { return is_before(e->busy_until) ? NOT_READY : 0; }
int cuEventRecord(Event *e, Stream *s) { return *e = *stream(s), 0; }
int cuStreamWaitEvent(Stream *s, Event *e, unsigned flags) {
  if (e->busy_until > stream(s)->busy_until) *stream(s) = *e;
  return 0;
}
int cuLaunchHostFunc(Stream *s, void (*call)(void *), void *data) { return finish(stream(s)), call(data), 0; }

int cuModuleLoadDataEx(Module **m, char *image) { return (*m = calloc(1, sizeof **m))->image = image, 0; }
int cuModuleGetFunction(Symbol **f, Module *m, const char *name) { return (*f = find(m, name)) ? 0 : NOT_FOUND; }
int cuModuleGetGlobal_v2(char **data, size_t *size, Module *m, const char *name) {
  Symbol *symbol = find(m, name);
  if (!symbol) return NOT_FOUND;
  if (data) *data = symbol->data;
  if (size) *size = symbol->entry->st_size;
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  static const int h100[128] = {[1] = 1024, [2] = 1024, [5] = INT32_MAX, [6] = 65535, [7] = 65535, [8] = 49152,
                                [10] = 32,  [16] = 132, [39] = 2048,     [75] = 9,    [97] = 232448};
  return *value = attribute < 128 ? h100[attribute] : 0, 0;
}
int cuFuncGetAttribute(int *value, int attribute) { return *value = attribute == 0 ? 1024 : 0, 0; }
int cuCtxGetId(void *context, unsigned long long *id) { return *id = 1, 0; }
int cuFuncGetParamInfo() { return 1; } // There are no more parameters.
int cuMemHostGetDevicePointer_v2(void **device, void *host) { return *device = host, 0; }
int cuMemsetD8Async(void *to, unsigned char value, size_t size) { return memset(to, value, size), 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "null"), 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { return *flags = *active = 0; }

#define ALLOCATE(name) int name(void **out, size_t size) { return posix_memalign(out, 256, size) ? 2 : 0; }
#define FREE(name) int name(void *block) { return free(block), 0; }
#define COPY(name) int name(void *to, const void *from, size_t size) { return memmove(to, from, size), 0; }
DONE(cuInit) DONE(cuCtxSetCurrent) DONE(cuCtxSetLimit) DONE(cuFuncSetAttribute) DONE(cuModuleUnload)
DONE(cuDeviceGetUuid) DONE(cuDeviceGetUuid_v2) DONE(cuDevicePrimaryCtxRelease_v2) DONE(cuDevicePrimaryCtxSetFlags_v2)
DONE(cuMemHostRegister_v2) DONE(cuMemHostUnregister)
GIVE(cuDeviceGetCount, int, 1) GIVE(cuDeviceGet, int, 0) GIVE(cuCtxGetDevice, int, 0) GIVE(cuDriverGetVersion, int, 13000)
GIVE(cuDeviceTotalMem_v2, size_t, 1ul << 34) GIVE(cuCtxGetLimit, size_t, 1024) GIVE(cuDevicePrimaryCtxRetain, void *, &legacy)
GIVE(cuStreamCreate, Stream *, calloc(1, sizeof(Stream))) GIVE(cuEventCreate, Event *, calloc(1, sizeof(Event)))
ALLOCATE(cuMemAlloc_v2) ALLOCATE(cuMemAllocHost_v2) ALLOCATE(cuMemHostAlloc) ALLOCATE(cuMemAllocManaged)
FREE(cuMemFree_v2) FREE(cuMemFreeHost) FREE(cuStreamDestroy_v2) FREE(cuEventDestroy) FREE(cuEventDestroy_v2)
COPY(cuMemcpyHtoD_v2) COPY(cuMemcpyDtoH_v2) COPY(cuMemcpyHtoDAsync_v2) COPY(cuMemcpyDtoHAsync_v2) COPY(cuMemcpyDtoDAsync_v2)
