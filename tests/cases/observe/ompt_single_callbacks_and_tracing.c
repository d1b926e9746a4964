// The callbacks without `emi` get ids, addresses and the caller, and a trace can be filtered, paused and flushed.
// CLANG: 19 22
// BUILD: $CC -O1 -rdynamic $SRC -o a
#define _GNU_SOURCE
#include "../check.h"
#include <math.h>
#include <omp-tools.h>

static ompt_function_lookup_t find;
static ompt_device_t *device;
static ompt_id_t open_target;
static int value, submits, maps, operations[7], records;
static void *copy;
static ompt_record_ompt_t room[16];
#define CALL(name, ...) ((name##_t)find(#name))(__VA_ARGS__)
int main(void);

static void check_caller(const void *caller) {
  Dl_info theirs, ours;
  CHECK(dladdr(caller, &theirs) && dladdr((void *)main, &ours) && theirs.dli_fbase == ours.dli_fbase);
}

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int number, ompt_data_t *task, ompt_id_t id,
                      const void *caller) {
  CHECK(kind == ompt_target && number == 0 && task && id);
  CHECK(open_target == (endpoint == ompt_scope_begin ? 0 : id));
  open_target = endpoint == ompt_scope_begin ? id : 0;
  check_caller(caller);
}

static void on_data_op(ompt_id_t target, ompt_id_t id, ompt_target_data_op_t operation, void *source, int from,
                       void *destination, int to, size_t bytes, const void *caller) {
  CHECK(target == open_target && id && id != target && bytes == sizeof value);
  if (operation == ompt_target_data_alloc) copy = destination;
  if (operation == ompt_target_data_transfer_to_device) CHECK(source == &value && destination == copy && from == 4 && to == 0);
  if (operation == ompt_target_data_transfer_from_device) CHECK(source == copy && destination == &value && from == 0 && to == 4);
  if (operation == ompt_target_data_delete) CHECK(source == copy);
  operations[operation]++;
  check_caller(caller);
}

static void on_map(ompt_id_t target, unsigned count, void **host, void **on_device, size_t *bytes, unsigned *flags,
                   const void *caller) {
  maps += target == open_target && count == 1 && host[0] == &value && on_device[0] == copy;
}

static void on_submit(ompt_id_t target, ompt_id_t id, unsigned teams) { submits += target == open_target && teams == 3; }

static void on_request(int number, ompt_buffer_t **buffer, size_t *bytes) { *buffer = room, *bytes = sizeof room; }

static void on_complete(int number, ompt_buffer_t *buffer, size_t bytes, ompt_buffer_cursor_t cursor, int owned) {
  CHECK(bytes % sizeof *room == 0);
  do {
    ompt_record_ompt_t *record = CALL(ompt_get_record_ompt, buffer, cursor);
    CHECK(CALL(ompt_get_record_type, buffer, cursor) == ompt_record_ompt && record == &room[records++]);
    CHECK(record->type == ompt_callback_target_submit && record->record.target_kernel.requested_num_teams == 3);
    CHECK(record->time <= record->record.target_kernel.end_time);
    CHECK(record->record.target_kernel.end_time <= CALL(ompt_get_device_time, device));
    CHECK(fabs(CALL(ompt_translate_time, device, record->time) - omp_get_wtime()) < 3600);
  } while (CALL(ompt_advance_buffer_cursor, device, buffer, bytes, cursor, &cursor));
}

static void on_device(int number, const char *type, ompt_device_t *handle, ompt_function_lookup_t lookup, const char *help) {
  find = lookup, device = handle;
  CHECK(CALL(ompt_set_trace_ompt, device, 1, ompt_callback_target_submit) == ompt_set_always);
  CHECK(CALL(ompt_set_trace_ompt, device, 1, ompt_callback_parallel_begin) == ompt_set_never);
  CHECK(CALL(ompt_start_trace, device, on_request, on_complete));
}

static int initialize(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  set(ompt_callback_device_initialize, (ompt_callback_t)on_device);
  set(ompt_callback_target, (ompt_callback_t)on_target);
  set(ompt_callback_target_data_op, (ompt_callback_t)on_data_op);
  set(ompt_callback_target_map, (ompt_callback_t)on_map);
  set(ompt_callback_target_submit, (ompt_callback_t)on_submit);
  return 1;
}

static void finalize(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
  return &tool;
}

static void launch(void) {
#pragma omp target teams num_teams(3) map(tofrom : value)
  if (omp_get_team_num() == 0) value += ON_DEVICE;
}

int main(void) {
  launch();
  CALL(ompt_pause_trace, device, 1);
  launch();
  CALL(ompt_pause_trace, device, 0);
  launch();
  CHECK(records == 0 && CALL(ompt_flush_trace, device) && records == 2);
  CHECK(CALL(ompt_stop_trace, device));
  launch();
  CHECK(CALL(ompt_flush_trace, device) && records == 2);
  CHECK(value == 4 && submits == 4 && maps == 4);
  for (int operation = ompt_target_data_alloc; operation <= ompt_target_data_delete; operation++) CHECK(operations[operation] == 4);
}
