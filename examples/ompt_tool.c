// An OMPT tool: prints each device event as it happens, and sums up the devices' trace records.
//
//   clang -shared -fPIC ompt_tool.c -o tool.so && OMP_TOOL_LIBRARIES=./tool.so ./program
#include <omp-tools.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const CONSTRUCTS[] = {"", "target", "enter-data", "exit-data", "update"};
static const char *const OPERATIONS[] = {"", "allocate", "to-device", "from-device", "delete", "associate", "disassociate"};

// The tracing functions are the same for every device here. A general tool keeps a set for each.
static ompt_get_record_ompt_t get_record;
static ompt_advance_buffer_cursor_t advance;
static ompt_device_t *devices[256];
static _Atomic size_t kernels, kernel_time, bytes_in, bytes_out;

static const char *end_of(ompt_scope_endpoint_t endpoint) { return endpoint == ompt_scope_begin ? "begin" : "end"; }

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device, ompt_data_t *task,
                      ompt_data_t *target_task, ompt_data_t *target, const void *caller) {
  static _Atomic uint64_t count;
  if (endpoint == ompt_scope_begin) target->value = ++count;
  int is_nowait = kind >= ompt_target_nowait;
  printf("ompt: %lu %s%s %s on device %d\n", target->value, CONSTRUCTS[is_nowait ? kind - 8 : kind],
         is_nowait ? "-nowait" : "", end_of(endpoint), device);
}

static void on_data_op(ompt_scope_endpoint_t endpoint, ompt_data_t *target_task, ompt_data_t *target, ompt_id_t *id,
                       ompt_target_data_op_t operation, void *source, int source_device, void *destination,
                       int destination_device, size_t bytes, const void *caller) {
  printf("ompt: %lu %s %s %zu bytes\n", target->value, OPERATIONS[operation % 16], end_of(endpoint), bytes);
}

static void on_map(ompt_data_t *target, unsigned count, void **host, void **device, size_t *bytes, unsigned *flags,
                   const void *caller) {
  for (unsigned i = 0; i < count; i++) printf("ompt: %lu map %zu bytes, flags %#x\n", target->value, bytes[i], flags[i]);
}

static void on_submit(ompt_scope_endpoint_t endpoint, ompt_data_t *target, ompt_id_t *id, unsigned teams) {
  printf("ompt: %lu submit %s\n", target->value, end_of(endpoint));
}

static void on_buffer_request(int device, ompt_buffer_t **buffer, size_t *bytes) {
  *bytes = 8 * sizeof(ompt_record_ompt_t);
  *buffer = malloc(*bytes);
}

static void on_buffer_complete(int device, ompt_buffer_t *buffer, size_t bytes, ompt_buffer_cursor_t cursor, int owned) {
  for (int more = bytes > 0; more; more = advance(devices[device], buffer, bytes, cursor, &cursor)) {
    ompt_record_ompt_t *record = get_record(buffer, cursor);
    if (record->type == ompt_callback_target_submit) {
      kernels++;
      kernel_time += record->record.target_kernel.end_time - record->time;
    } else if (record->type == ompt_callback_target_data_op) {
      ompt_record_target_data_op_t *op = &record->record.target_data_op;
      if (op->optype == ompt_target_data_transfer_to_device) bytes_in += op->bytes;
      if (op->optype == ompt_target_data_transfer_from_device) bytes_out += op->bytes;
    }
  }
  if (owned) free(buffer);
}

static void on_device_initialize(int number, const char *type, ompt_device_t *device, ompt_function_lookup_t lookup,
                                 const char *documentation) {
  printf("ompt: device %d initialize\n", number);
  if (!lookup) return;
  devices[number] = device;
  get_record = (ompt_get_record_ompt_t)lookup("ompt_get_record_ompt");
  advance = (ompt_advance_buffer_cursor_t)lookup("ompt_advance_buffer_cursor");
  ((ompt_set_trace_ompt_t)lookup("ompt_set_trace_ompt"))(device, 1, 0);
  ((ompt_start_trace_t)lookup("ompt_start_trace"))(device, on_buffer_request, on_buffer_complete);
}

static void on_device_load(int device, const char *file, int64_t offset, void *address_in_file, size_t bytes, void *host,
                           void *on_device, uint64_t module) {
  printf("ompt: device %d load %s\n", device, file);
}

static void on_device_unload(int device, uint64_t module) { printf("ompt: device %d unload\n", device); }

static void on_device_finalize(int device) { printf("ompt: device %d finalize\n", device); }

static int initialize(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  set(ompt_callback_device_initialize, (ompt_callback_t)on_device_initialize);
  set(ompt_callback_device_load, (ompt_callback_t)on_device_load);
  set(ompt_callback_device_unload, (ompt_callback_t)on_device_unload);
  set(ompt_callback_device_finalize, (ompt_callback_t)on_device_finalize);
  set(ompt_callback_target_emi, (ompt_callback_t)on_target);
  set(ompt_callback_target_data_op_emi, (ompt_callback_t)on_data_op);
  set(ompt_callback_target_map_emi, (ompt_callback_t)on_map);
  set(ompt_callback_target_submit_emi, (ompt_callback_t)on_submit);
  return 1;
}

static void finalize(ompt_data_t *data) {
  printf("ompt: traced %zu kernels, %zu bytes in, %zu bytes out; the kernels took %zu ns\n", (size_t)kernels,
         (size_t)bytes_in, (size_t)bytes_out, (size_t)kernel_time);
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
  return &tool;
}
