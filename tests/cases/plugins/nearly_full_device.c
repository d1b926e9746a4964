// On a device of 200 MiB, threads that map the same 128 MiB array at once allocate it once. Two such arrays give
// the usual error, also when one of them was cached, and many small arrays that only fit unrounded do fit.
// CLANG: 19
// BUILD: $CC -O1 -g $SRC -o a -pthread
// RUN: for kind in -DCPU -DGPU; do wrap_host_plugin $kind && quiet ./a && fatal ./a both && says 'out of memory' || exit; done
// SECONDS: 60
#ifdef WRAPPER
#include "wrapper.h"

static _Atomic size_t held;

static bool allocate(uint32_t device, Omptarget_Request request, size_t *address, Omptarget_Fault *fault) {
  if ((held += request.size) > 200 << 20) {
    held -= request.size;
    *fault = (Omptarget_Fault){.kind = Omptarget_FaultKind_OUT_OF_MEMORY, .text = {"full"}};
    return false;
  }
  if (request.size > 64 << 20) usleep(50000); // long enough for every thread to find the array absent
  return inner.allocate(device, request, address, fault);
}

static void release(uint32_t device, Omptarget_Request request, size_t address) {
  held -= request.size;
  inner.free(device, request, address);
}

static void change(void) {
  table.allocate = allocate, table.free = release;
}
#else
#include "../check.h"
#include <pthread.h>

enum { SIZE = 128 << 20, THREADS = 4, ROWS = 3000, ROW = 66 << 10 };
static _Alignas(4096) char first[SIZE], second[SIZE];

typedef struct { char *bytes; } Row;
#pragma omp declare mapper(Row row) map(row) map(alloc : row.bytes[0 : ROW])

static void *map_first(void *unused) {
#pragma omp target enter data map(alloc : first)
  return unused;
}

int main(int argc, char **argv) {
  require_device_with_own_memory();
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, map_first, NULL);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  CHECK(omp_target_is_present(first, 0));
#pragma omp target exit data map(delete : first)
  if (argc > 1) {
#pragma omp target enter data map(alloc : first, second)
  }

  // 193 MiB, which the size classes would round up to 211.
  static Row rows[ROWS];
  for (int i = 0; i < ROWS; i++) rows[i].bytes = (i % 2 ? first : second) + i / 2 * ROW;
#pragma omp target enter data map(to : rows)
  CHECK(omp_target_is_present(rows[ROWS - 1].bytes, 0));
}
#endif
