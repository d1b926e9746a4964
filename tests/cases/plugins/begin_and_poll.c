// A plugin that has begin and poll gets nowait regions through them, whatever its capabilities and whoever listens.
// CLANG: 19 22
// RUN: for kind in -DCPU -DGPU; do wrap_host_plugin $kind && for listener in INFO=0 SUMMARY=1 PROFILE=trace.json INFO=-1 DEBUG=2; do quiet env LIBOMPTARGET_$listener ./a || exit; done || exit; done
#ifdef WRAPPER
#include "wrapper.h"

static int polls_left;

static bool begin(uint32_t device, const Omptarget_Op *ops, size_t count, void **batch, Omptarget_Fault *fault) {
  setenv("WAS_BEGUN", "1", 1);
  *batch = &polls_left, polls_left = 30;
  return inner.submit(device, ops, count, fault);
}

static bool poll(void *batch, bool *is_done, Omptarget_Fault *fault) {
  if (polls_left == 0) abort(); // a batch that is done is gone
  *is_done = --polls_left == 0;
  return true;
}

static void change(void) {
  table.begin = begin, table.poll = poll;
}
#else
#include "../check.h"

int main(void) {
  int on_device = 0;
#pragma omp target nowait map(from : on_device)
  on_device = ON_DEVICE;
#pragma omp taskwait
  CHECK(on_device && getenv("WAS_BEGUN"));
}
#endif
