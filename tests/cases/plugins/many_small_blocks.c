// Many small mappings and explicit blocks take few calls of the plugin, and little more memory than their size classes.
// When they are freed in no order, the cache keeps about its limit, and a pause gives back the rest. A block that
// stays keeps no more than its slab, and one that comes and goes in a full cache does not call the plugin each time.
// CLANG: 19
// BUILD: $CC -O1 -g $SRC -o a
// RUN: . <(embedded)
//| for kind in -DCPU -DGPU; do
//|   wrap_host_plugin $kind && quiet ./a fill $((256 << 20)) && LIBOMPTARGET_CACHE_LIMIT=2M quiet ./a fill $((2 << 20)) || exit
//| done
//| quiet ./a few_stay || exit
//| for limit in $(seq 32 4 128); do LIBOMPTARGET_CACHE_LIMIT=${limit}K quiet ./a come_and_go || exit; done
#include <stddef.h>

typedef struct { size_t calls, bytes; } Usage;

#ifdef WRAPPER
#include "wrapper.h"

static Usage *usage(void) { return (Usage *)strtoull(getenv("USAGE"), NULL, 16); }

static bool allocate(uint32_t device, Omptarget_Request request, size_t *address, Omptarget_Fault *fault) {
  usage()->calls++, usage()->bytes += request.size;
  return inner.allocate(device, request, address, fault);
}

static void release(uint32_t device, Omptarget_Request request, size_t address) {
  usage()->bytes -= request.size;
  inner.free(device, request, address);
}

static void change(void) { table.allocate = allocate, table.free = release; }
#else
#include "../check.h"
#include <string.h>

enum { COUNT = 1 << 17, SLAB = 64 << 10, CLASSES = 3 };
static _Alignas(64) int rows[COUNT][64];
static int *explicit[COUNT];
static Usage usage;

// Each visits every number below COUNT once.
static int scattered(int step, unsigned factor) { return step * factor % COUNT; }
static int length(int row) { return row % 2 ? 16 : 64; }

static void fill(int round) {
  for (int step = 0; step < COUNT; step++) {
    int index = scattered(step, 40503), *row = rows[index], value = round + index;
    row[0] = row[length(index) - 1] = value;
#pragma omp target enter data map(to : row[:length(index)])
    row[0] = row[length(index) - 1] = -1;
    CHECK(explicit[index] = omp_target_alloc(128, 0));
    CHECK(!omp_target_memcpy(explicit[index], &value, sizeof value, 0, 0, 0, omp_get_initial_device()));
  }
}

static void empty(int round) {
  for (int step = 0; step < COUNT; step++) {
    int index = scattered(step, 25717), *row = rows[index], value;
#pragma omp target exit data map(from : row[:length(index)])
    CHECK(!omp_target_memcpy(&value, explicit[index], sizeof value, 0, 0, omp_get_initial_device(), 0));
    omp_target_free(explicit[index], 0);
    CHECK(value == round + index && row[0] == value && row[length(index) - 1] == value);
  }
}

static void fill_and_empty(size_t limit) {
  size_t needed = COUNT / 2 * (64 + 256) + COUNT * 128, kept = limit < needed ? limit : needed;
  for (int round = 0; round < 3; round++) {
    usage.calls = 0;
    fill(round);
    CHECK(usage.calls <= needed / SLAB + 32 && needed <= usage.bytes && usage.bytes <= needed + CLASSES * SLAB);
    empty(round);
    CHECK(kept / 2 <= usage.bytes && usage.bytes <= kept + CLASSES * SLAB);
  }
  CHECK(!omp_pause_resource(omp_pause_soft, 0) && usage.bytes == 0);
}

static void few_stay(void) {
  enum { STAYING = 16 };
  for (int i = 0; i < COUNT; i++) CHECK(explicit[i] = omp_target_alloc(64, 0));
  for (int i = 0; i < COUNT; i++)
    if (i % (COUNT / STAYING)) omp_target_free(explicit[i], 0);
  CHECK(!omp_pause_resource(omp_pause_soft, 0) && usage.bytes <= STAYING * SLAB);
}

// The block has a slab to itself, and the cache holds smaller chunks.
static void come_and_go(void) {
  for (int i = 0; i < SLAB / 512; i++) CHECK(omp_target_alloc(512, 0));
  for (int i = 0; i < 500; i++) CHECK(explicit[i] = omp_target_alloc(64 << i % 3, 0));
  for (int i = 0; i < 500; i++) omp_target_free(explicit[i], 0);
  usage.calls = 0;
  for (int i = 0; i < 100; i++) omp_target_free(omp_target_alloc(512, 0), 0);
  CHECK(usage.calls <= 2);
}

int main(int argc, char **argv) {
  char address[32];
  sprintf(address, "%p", (void *)&usage);
  setenv("USAGE", address, 1);
  require_device_with_own_memory();
  if (!strcmp(argv[1], "fill")) fill_and_empty(atol(argv[2]));
  else if (!strcmp(argv[1], "few_stay")) few_stay();
  else come_and_go();
}
#endif
