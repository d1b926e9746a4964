// A tool is given the same target_data object in every callback of one construct, also one that ends later.
// CLANG: 19 22
// DEVICES: host cuda amdgpu
// BUILD: $CC -O1 -rdynamic $SRC -o a
// RUN: quiet ./a && SUBMITS=1 quiet ./a
#include "../check.h"
#include <omp-tools.h>

static ompt_data_t *current;
static int ends, submits;

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device, ompt_data_t *task,
                      ompt_data_t *target_task, ompt_data_t *data, const void *code) {
  if (endpoint == ompt_scope_begin) {
    CHECK(data->value == 0);
    (current = data)->value = 42;
  } else {
    CHECK(data == current && data->value == 42);
    ends++;
  }
}

static void on_submit(ompt_scope_endpoint_t endpoint, ompt_data_t *data, ompt_id_t *id, unsigned teams) {
  CHECK(data == current);
  submits++;
}

static int initialize(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
  set(ompt_callback_target_emi, (ompt_callback_t)on_target);
  if (getenv("SUBMITS")) set(ompt_callback_target_submit_emi, (ompt_callback_t)on_submit);
  return 1;
}

static void finalize(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return &tool;
}

int main(void) {
  int value = 0;
#pragma omp target map(value)
  value += ON_DEVICE;
#pragma omp target map(value) nowait
  value += ON_DEVICE;
#pragma omp taskwait
  CHECK(value == 2 && ends == 2 && submits == (getenv("SUBMITS") ? 4 : 0));
}
