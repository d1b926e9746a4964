// While the plugin allocates or frees memory for one thread, another can use the table and its own memory.
// CLANG: 19
// BUILD: $CC -O1 $SRC -o a -pthread -rdynamic
// RUN: for kind in -DCPU -DGPU; do wrap_host_plugin $kind && LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=1M quiet ./a || exit; done
#ifdef WRAPPER
#include "wrapper.h"

void in_slow_call(void);

static bool allocate(uint32_t device, Omptarget_Request request, size_t *address, Omptarget_Fault *fault) {
  if (request.size >= 256 << 10) in_slow_call();
  return inner.allocate(device, request, address, fault);
}

static void release(uint32_t device, Omptarget_Request request, size_t address) {
  if (request.size >= 256 << 10) in_slow_call();
  inner.free(device, request, address);
}

static void change(void) {
  table.allocate = allocate, table.free = release;
}
#else
#include "../check.h"
#include <pthread.h>

static char large[8 << 20], medium[256 << 10], small[64];
static int slow_calls;

static void *use_the_device(void *unused) {
  CHECK(omp_target_is_present(small, 0));
  require_device_with_own_memory();
  omp_target_free(omp_target_alloc(8, 0), 0);
  return unused;
}

// The call lasts until the other thread has finished, so a lock that it holds makes the case hang.
void in_slow_call(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, use_the_device, NULL) && !pthread_join(thread, NULL));
  slow_calls++;
}

int main(void) {
#pragma omp target enter data map(to : small)
#pragma omp target enter data map(to : large)
#pragma omp target exit data map(from : large)
  CHECK(slow_calls == 2);
#pragma omp target map(large)
  large[0] = ON_DEVICE;
  CHECK(slow_calls == 4 && large[0]);
#pragma omp target map(medium) // short enough to be copied under the lock, and then kept in the cache
  medium[0] = ON_DEVICE;
  CHECK(slow_calls == 5 && medium[0]);
  omp_target_free(omp_target_alloc(sizeof large, 0), 0);
  CHECK(slow_calls == 7);
}
#endif
