// An HSA runtime that costs nothing, with one gfx90a, for timing the runtime's own work.
#include "null_driver.h"

enum { BAD_ARGUMENT = 0x1001, BAD_SYMBOL = 0x1013 };
enum { CPU = 1, GPU };
enum { FINE_POOL = 1, ARGUMENT_POOL, COARSE_POOL, GROUP_POOL };
enum { KERNEL_PACKET = 2, INVALID_PACKET = 1 };
#define ANSWER(type, value) return *(type *)out = (value), 0

// Its value is one higher until `busy_until`.
typedef struct { int64_t value; double busy_until; struct Queue *doorbell_of; } Signal;
typedef struct { uint16_t header; char unused[6]; Signal *awaited[5], *reserved, *completion; } Packet;
// It starts as hsa_queue_t does.
typedef struct Queue {
  uint32_t type, features;
  Packet *packets;
  Signal *doorbell;
  uint32_t size, reserved;
  uint64_t id, written, read;
  double busy_until;
} Queue;

static double latest(double time, Signal **signals, int count) {
  for (int i = 0; i < count; i++)
    if (signals[i] && signals[i]->busy_until > time) time = signals[i]->busy_until;
  return time;
}

static void complete(Signal *signal, double time) {
  if (signal) signal->busy_until = time, signal->value--;
}

static void run_packets(Queue *queue, uint64_t last) {
  for (; queue->read <= last; queue->read++) {
    Packet *packet = &queue->packets[queue->read % queue->size];
    int is_kernel = (packet->header & 0xff) == KERNEL_PACKET;
    queue->busy_until = is_kernel ? after_kernel(queue->busy_until) : latest(queue->busy_until, packet->awaited, 5);
    complete(packet->completion, queue->busy_until);
    packet->header = INVALID_PACKET;
  }
}

int hsa_signal_create(int64_t value, int count, void *consumers, Signal **out) {
  return (*out = calloc(1, sizeof **out))->value = value, 0;
}
int hsa_amd_signal_create(int64_t value, int count, void *consumers, uint64_t kind, Signal **out) {
  return hsa_signal_create(value, count, consumers, out);
}
int64_t hsa_signal_load_scacquire(Signal *signal) { return signal->value + is_before(signal->busy_until); }
int64_t hsa_signal_wait_scacquire(Signal *signal) {
  while (is_before(signal->busy_until)) {}
  return signal->value;
}
void hsa_signal_store_screlease(Signal *signal, int64_t value) {
  if (signal->doorbell_of) return run_packets(signal->doorbell_of, value);
  signal->value = value, signal->busy_until = 0;
}
void hsa_signal_store_relaxed(Signal *signal, int64_t value) { hsa_signal_store_screlease(signal, value); }
void hsa_signal_subtract_screlease(Signal *signal, int64_t value) { signal->value -= value; }
int hsa_amd_signal_async_handler(Signal *signal, int condition, int64_t value, _Bool (*call)(int64_t, void *), void *data) {
  return call(hsa_signal_wait_scacquire(signal), data), 0;
}

int hsa_queue_create(long agent, uint32_t size, int type, void *on_error, void *data, int private, int group, Queue **out) {
  Queue *queue = *out = calloc(1, sizeof *queue);
  *queue = (Queue){.packets = calloc(size, sizeof(Packet)), .size = size};
  hsa_signal_create(0, 0, NULL, &queue->doorbell);
  return queue->doorbell->doorbell_of = queue, 0;
}
uint64_t hsa_queue_add_write_index_relaxed(Queue *queue, uint64_t count) { return (queue->written += count) - count; }
uint64_t hsa_queue_load_read_index_scacquire(Queue *queue) { return queue->read; }

int hsa_amd_memory_async_copy(void *to, long owner, void *from, long other, size_t size, int count, Signal **awaited,
                              Signal *completion) {
  return memmove(to, from, size), complete(completion, latest(0, awaited, count)), 0;
}
int hsa_memory_copy(void *to, void *from, size_t size) { return memmove(to, from, size), 0; }
int hsa_amd_memory_fill(void *to, int value, size_t words) { return memset(to, value, 4 * words), 0; }
int hsa_amd_memory_pool_allocate(long pool, size_t size, int flags, void **out) { return posix_memalign(out, 4096, size); }
int hsa_amd_memory_pool_free(void *block) { return free(block), 0; }
int hsa_amd_memory_lock(void *host, size_t size, void *agents, int count, void **out) { return *out = host, 0; }
// No pointer is known.
int hsa_amd_pointer_info(void *pointer, uint32_t *info) { return info[1] = 0; }

typedef int Visit(long, void *);
int hsa_iterate_agents(Visit *visit, void *data) { return visit(CPU, data) ?: visit(GPU, data); }
int hsa_agent_iterate_isas(long agent, Visit *visit, void *data) { return visit(1, data); }
int hsa_amd_agent_iterate_memory_pools(long agent, Visit *visit, void *data) {
  long first = agent == CPU ? FINE_POOL : COARSE_POOL;
  return visit(first, data) ?: visit(first + 1, data);
}
int hsa_status_string(int status, const char **out) { return *out = "an error", 0; }
int hsa_system_get_info(int attribute, void *out) {
  if (attribute == 3) ANSWER(uint64_t, 1000000000); // TIMESTAMP_FREQUENCY
  return BAD_ARGUMENT;
}
int hsa_isa_get_info_alt(long isa, int attribute, void *out) {
  static const char name[] = "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-";
  if (attribute == 0) ANSWER(uint32_t, sizeof name); // NAME_LENGTH
  return strcpy(out, name), 0;
}
int hsa_agent_get_info(long agent, int attribute, void *out) {
  switch (attribute) {
  case 0: case 1: case 0xA009: case 0xA011: return strcpy(out, "gfx90a"), 0; // the names, and UUID
  case 2: case 17: ANSWER(uint32_t, agent == GPU);                           // FEATURE, DEVICE
  case 6: case 13: ANSWER(uint32_t, 64);                                     // WAVEFRONT_SIZE, QUEUE_MIN_SIZE
  case 7: return memcpy(out, (uint16_t[]){1024, 1024, 1024}, 6), 0;          // WORKGROUP_MAX_DIM
  case 9: return memset(out, 0xff, 12), 0;                                   // GRID_MAX_DIM
  case 12: ANSWER(uint32_t, 128);                                            // QUEUES_MAX
  case 14: ANSWER(uint32_t, 1 << 17);                                        // QUEUE_MAX_SIZE
  case 0xA002: ANSWER(uint32_t, 104);                                        // COMPUTE_UNIT_COUNT
  case 0xA00A: ANSWER(uint32_t, 32);                                         // MAX_WAVES_PER_CU
  case 0xA016: ANSWER(uint64_t, 25000000);                                   // TIMESTAMP_FREQUENCY
  case 0xA114: ANSWER(uint64_t, 0);                                          // MEMORY_PROPERTIES
  }
  return BAD_ARGUMENT;
}
int hsa_amd_memory_pool_get_info(long pool, int attribute, void *out) {
  switch (attribute) {
  case 0: ANSWER(uint32_t, pool == GROUP_POOL ? 3 : 0);                 // SEGMENT
  case 1: ANSWER(uint32_t, ((int[]){0, 2, 3, 4, 0})[pool]);             // GLOBAL_FLAGS
  case 2: ANSWER(size_t, pool == GROUP_POOL ? 64 << 10 : 1ul << 34);    // SIZE
  case 5: ANSWER(_Bool, pool != GROUP_POOL);                            // RUNTIME_ALLOC_ALLOWED
  case 6: case 7: ANSWER(size_t, 4096);                                 // RUNTIME_ALLOC_GRANULE and _ALIGNMENT
  }
  return BAD_ARGUMENT;
}
int hsa_amd_agent_memory_pool_get_info(long agent, long pool, int attribute, void *out) { ANSWER(uint32_t, 1); }

// A reader and a code object are the image itself.
int hsa_code_object_reader_create_from_memory(char *image, size_t size, char **out) { return *out = image, 0; }
int hsa_code_object_deserialize(char *image, size_t size, char *options, char **out) { return *out = image, 0; }
int hsa_executable_create_alt(int profile, int rounding, char *options, Module **out) { return *out = calloc(1, sizeof **out), 0; }
int hsa_executable_load_agent_code_object(Module *module, long agent, char *image) { return module->image = image, 0; }
int hsa_executable_load_code_object(Module *module, long agent, char *image) { return module->image = image, 0; }
int hsa_executable_validate(Module *module, void *out) { ANSWER(uint32_t, 0); }
int hsa_executable_get_symbol_by_name(Module *module, char *name, void *agent, Symbol **out) {
  return (*out = find(module, name)) ? 0 : BAD_SYMBOL;
}
int hsa_executable_symbol_get_info(Symbol *symbol, int attribute, void *out) {
  // A kernel's descriptor starts with its sizes.
  uint32_t *sizes = (uint32_t *)symbol->initial;
  switch (attribute) {
  case 0: ANSWER(uint32_t, 1);                        // TYPE, which is asked only of kernels
  case 9: ANSWER(uint32_t, symbol->entry->st_size);   // VARIABLE_SIZE
  case 11: ANSWER(uint32_t, sizes[2]);                // KERNEL_KERNARG_SEGMENT_SIZE
  case 13: ANSWER(uint32_t, sizes[0]);                // KERNEL_GROUP_SEGMENT_SIZE
  case 14: ANSWER(uint32_t, sizes[1]);                // KERNEL_PRIVATE_SEGMENT_SIZE
  case 15: ANSWER(_Bool, 0);                          // KERNEL_DYNAMIC_CALLSTACK
  case 21: case 22: ANSWER(char *, symbol->data);     // VARIABLE_ADDRESS, KERNEL_OBJECT
  }
  return BAD_ARGUMENT;
}

DONE(hsa_init) DONE(hsa_shut_down) DONE(hsa_signal_destroy) DONE(hsa_queue_destroy) DONE(hsa_amd_memory_unlock)
DONE(hsa_amd_agents_allow_access) DONE(hsa_amd_register_system_event_handler) DONE(hsa_executable_freeze)
DONE(hsa_executable_destroy) DONE(hsa_code_object_destroy) DONE(hsa_code_object_reader_destroy)
