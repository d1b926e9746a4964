// A tool can write to the task data that it is given, also on a thread that libomp has not seen.
// CLANG: 19 22
#include "../check.h"
#include <omp-tools.h>
#include <pthread.h>

static int calls;

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device, ompt_data_t *task,
                      ompt_data_t *target_task, ompt_data_t *target, const void *caller) {
  task->value++, target_task->value++, calls++;
}

static int initialize(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
  ((ompt_set_callback_t)lookup("ompt_set_callback"))(ompt_callback_target_emi, (ompt_callback_t)on_target);
  return 1;
}

static void finalize(ompt_data_t *data) {}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return &tool;
}

static void *offload(void *unused) {
  int on_device = 0;
#pragma omp target device(0) map(from : on_device)
  on_device = ON_DEVICE;
  CHECK(on_device);
  return unused;
}

int main(void) {
  pthread_t thread;
  offload(NULL);
  CHECK(pthread_create(&thread, NULL, offload, NULL) == 0 && pthread_join(thread, NULL) == 0);
  CHECK(calls == 4);
}
