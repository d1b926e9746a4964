// A launch that lacks memory is repeated once the cache is given back, whoever listens.
// CLANG: 19
// RUN: wrap_host_plugin -DGPU && for listener in INFO=0 SUMMARY=1 PROFILE=trace.json INFO=-1; do quiet env LIBOMPTARGET_$listener ./a || exit; done
#ifdef WRAPPER
#include "wrapper.h"

static size_t held;

static bool allocate(uint32_t device, Omptarget_Request request, size_t *address, Omptarget_Fault *fault) {
  held += request.size;
  return inner.allocate(device, request, address, fault);
}

static void release(uint32_t device, Omptarget_Request request, size_t address) {
  held -= request.size;
  inner.free(device, request, address);
}

// A launch needs room, as a driver's does for stacks and code.
static bool submit(uint32_t device, const Omptarget_Op *ops, size_t count, Omptarget_Fault *fault) {
  if (ops[count - 1].tag != Omptarget_Op_Run || held <= 4 << 20) return inner.submit(device, ops, count, fault);
  setenv("WAS_REFUSED", "1", 1);
  *fault = (Omptarget_Fault){.kind = Omptarget_FaultKind_OUT_OF_MEMORY, .text = {"no room for the launch"}};
  return false;
}

static void change(void) {
  table.allocate = allocate, table.free = release, table.submit = submit;
}
#else
#include "../check.h"

int main(void) {
  omp_target_free(omp_target_alloc(8 << 20, 0), 0); // now only the runtime's cache holds it
  require_device_with_own_memory();
  CHECK(getenv("WAS_REFUSED"));
}
#endif
