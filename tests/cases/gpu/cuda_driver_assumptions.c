// What the simulator and the plugin assume of the CUDA driver. It calls only the driver, and runs on both kinds.
// CLANG: 19
// DEVICES: cuda
// BUILD: $CC -O2 -I$CUDA/include $(by_gpu --offload-arch=sm_80) $SRC -o a -ldl
// SECONDS: 180
#include "cuda_driver.h"
#include <sys/wait.h>

typedef struct {
  volatile int is_open;
  int *result;
} Gate;

// Never called: it is here for its kernel.
void pass_gate(Gate *gate) {
#pragma omp target parallel is_device_ptr(gate)
  {
    while (!gate->is_open) {}
    if (omp_get_thread_num() == 0) *gate->result += 1;
  }
}

enum { SIZE = 1 << 20, VIOLATION = 86 };
static CUcontext context;
static CUmodule module;
static CUfunction kernel;
static CUstream stream, other_stream;
static CUdeviceptr block;
static Gate *gate;
static int *host;

static void set_up(void) {
  context = enter_first_gpu();
  void *cubin = own_cubin(90);
  module = load_module(cubin);
  // A loaded module does not need its image.
  memset(cubin, 0, 4096);
  kernel = own_kernel(module, "pass_gate");
  CU_OK(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  CU_OK(cuStreamCreate, &other_stream, CU_STREAM_NON_BLOCKING);
  CU_OK(cuMemAlloc, &block, SIZE);
  CU_OK(cuMemAllocHost, (void **)&gate, sizeof *gate);
  CU_OK(cuMemAllocHost, (void **)&host, SIZE);
  *gate = (Gate){.is_open = 1, .result = memset(host, 0, SIZE)};
}

static CUresult launch(unsigned teams, unsigned threads, unsigned shared, size_t parameter_bytes) {
  uint64_t parameters[4] = {NO_ENVIRONMENT, (uintptr_t)gate};
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &parameter_bytes,
                   CU_LAUNCH_PARAM_END};
  CUresult result = CU(cuLaunchKernel, kernel, teams, 1, 1, threads, 1, 1, shared, stream, NULL, extra);
  // The parameters have been copied.
  explicit_bzero(parameters, sizeof parameters);
  return result;
}

static void block_stream(void) {
  gate->is_open = 0;
  CHECK(launch(1, 32, 0, 16) == CUDA_SUCCESS);
}

static void finish_stream(void) {
  gate->is_open = 1;
  CU_OK(cuStreamSynchronize, stream);
}

static int read_device(CUdeviceptr address) {
  int value = 0;
  CU_OK(cuMemcpyDtoHAsync, &value, address, sizeof value, stream);
  finish_stream();
  return value;
}

static void limits_are_as_simulated(void) {
  const struct { CUdevice_attribute attribute; int value; } limits[] = {
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9}};
  for (int i = 0, value; i < 5; i++) {
    CU_OK(cuDeviceGetAttribute, &value, limits[i].attribute, 0);
    CHECK(value == limits[i].value);
  }
}

static void primary_context_is_shared_but_not_made_current(void) {
  CUcontext again, current;
  CU_OK(cuCtxSetCurrent, NULL);
  CU_OK(cuDevicePrimaryCtxRetain, &again, 0);
  CU_OK(cuCtxGetCurrent, &current);
  CHECK(again == context && !current);
}

static void a_reset_changes_the_id_and_not_the_handle(void) {
  unsigned long long before, current, after;
  CU_OK(cuCtxGetId, context, &before);
  CU_OK(cuCtxGetId, NULL, &current);
  CU_OK(cuDevicePrimaryCtxReset, 0);
  CHECK(CU(cuCtxGetId, context, &after) == CUDA_ERROR_CONTEXT_IS_DESTROYED);
  CHECK(CU(cuCtxGetId, NULL, &after) == CUDA_ERROR_CONTEXT_IS_DESTROYED);
  CHECK(enter_first_gpu() == context);
  CU_OK(cuCtxGetId, NULL, &after);
  CHECK(before == current && after != before);
}

static void small_blocks_are_aligned_to_256(void) {
  for (size_t size = 1; size < 2000; size += 333) {
    CU_OK(cuMemAlloc, &block, size);
    CHECK(block % 256 == 0);
  }
}

static void running_out_of_memory_does_not_stick(void) {
  CHECK(CU(cuMemAlloc, &block, (size_t)1 << 42) == CUDA_ERROR_OUT_OF_MEMORY);
  CU_OK(cuMemAlloc, &block, SIZE);
}

static void missing_symbols_are_not_found(void) {
  size_t size;
  CHECK(CU(cuModuleGetFunction, &kernel, module, "absent") == CUDA_ERROR_NOT_FOUND);
  CHECK(CU(cuModuleGetGlobal, &block, &size, module, "absent") == CUDA_ERROR_NOT_FOUND);
}

static void pageable_upload_reads_its_source_before_returning(void) {
  for (size_t size = 4; size <= SIZE; size *= 8) {
    void *source = memset(malloc(size), 1, size);
    CHECK(launch(1, 32, 0, 16) == CUDA_SUCCESS);
    CU_OK(cuMemcpyHtoDAsync, block, source, size, stream);
    explicit_bzero(source, size);
    CHECK(read_device(block + size - 4) == 0x01010101);
  }
}

static void pinned_copies_wait_their_turn(void) {
  block_stream();
  CU_OK(cuMemcpyHtoDAsync, block, host, SIZE, stream);
  CU_OK(cuMemcpyDtoHAsync, host + 1, block, sizeof *host, stream);
  CHECK(host[1] == 0);
  finish_stream();
  CHECK(host[0] == 1 && host[1] == 1);
}

static void queries_do_not_wait(void) {
  CUevent event;
  CU_OK(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  block_stream();
  CU_OK(cuEventRecord, event, stream);
  CHECK(CU(cuStreamQuery, stream) == CUDA_ERROR_NOT_READY && CU(cuEventQuery, event) == CUDA_ERROR_NOT_READY);
  gate->is_open = 1;
  while (CU(cuStreamQuery, stream) == CUDA_ERROR_NOT_READY) {}
  CHECK(CU(cuEventQuery, event) == CUDA_SUCCESS && host[0] == 1);
}

static void streams_are_independent_until_joined_by_an_event(void) {
  CUevent event;
  CU_OK(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  block_stream();
  CU_OK(cuMemcpyHtoDAsync, block, host, SIZE, other_stream);
  CU_OK(cuStreamSynchronize, other_stream);
  CU_OK(cuEventRecord, event, stream);
  CU_OK(cuStreamWaitEvent, other_stream, event, 0);
  CU_OK(cuMemcpyHtoDAsync, block, host, SIZE, other_stream);
  CHECK(CU(cuStreamQuery, other_stream) == CUDA_ERROR_NOT_READY);
  gate->is_open = 1;
  CU_OK(cuStreamSynchronize, other_stream);
  CHECK(read_device(block) == 1);
}

static void managed_memory_has_one_address(void) {
  CU_OK(cuMemAllocManaged, &block, SIZE, CU_MEM_ATTACH_GLOBAL);
  *(gate->result = (int *)block) = 4;
  block_stream();
  finish_stream();
  CHECK(*gate->result == 5);
}

static void registered_memory_is_pinned(void) {
  int *plain = calloc(100, sizeof *plain);
  CUdeviceptr address = 0;
  CU_OK(cuMemHostRegister, plain, 100 * sizeof *plain, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  CU_OK(cuMemHostGetDevicePointer, &address, plain, 0);
  block_stream();
  CU_OK(cuMemcpyHtoDAsync, block, plain, sizeof *plain, stream);
  *plain = 5;
  finish_stream();
  CHECK(address && read_device(block) == 5);
  CHECK(CU(cuMemHostRegister, plain, sizeof *plain, 0) == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  CU_OK(cuMemHostUnregister, plain);
}

static unsigned memory_type(const void *address) {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 99;
  CU_OK(cuPointerGetAttributes, 1, &attribute, (void *[]){&type}, (CUdeviceptr)address);
  return type;
}

static void only_pageable_memory_has_no_type(void) {
  int *plain = calloc(100, sizeof *plain);
  CHECK(memory_type(plain) == 0 && memory_type(host + 1) == CU_MEMORYTYPE_HOST);
  CU_OK(cuMemHostRegister, plain, 100 * sizeof *plain, 0);
  CU_OK(cuMemAllocManaged, &block, SIZE, CU_MEM_ATTACH_GLOBAL);
  CHECK(memory_type(plain + 1) == CU_MEMORYTYPE_HOST && memory_type((void *)block) == CU_MEMORYTYPE_DEVICE);
}

static void rectangles_take_any_pitch(void) {
  unsigned char *bytes = (unsigned char *)host;
  for (int i = 0; i < 256; i++) bytes[i] = i;
  CU_OK(cuMemsetD8Async, block + 1, 0, 1000, stream);
  const CUDA_MEMCPY2D up = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = bytes + 1, .srcPitch = 5,
                            .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = block + 1, .dstPitch = 7,
                            .WidthInBytes = 3, .Height = 12};
  CU_OK(cuMemcpy2DAsync, &up, stream);
  const CUDA_MEMCPY3D down = {.srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = block + 1, .srcPitch = 7,
                              .srcHeight = 3, .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = bytes + 1000,
                              .dstPitch = 3, .dstHeight = 2, .WidthInBytes = 3, .Height = 2, .Depth = 4};
  CU_OK(cuMemcpy3DAsync, &down, stream);
  finish_stream();
  for (int i = 0; i < 24; i++) CHECK(bytes[1000 + i] == 1 + 15 * (i / 6) + 5 * (i / 3 % 2) + i % 3);
}

static void opting_in_allows_more_shared_memory(void) {
  CU_OK(cuFuncSetAttribute, kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000);
  CHECK(launch(1, 32, 60000, 16) == CUDA_SUCCESS);
  finish_stream();
  CHECK(host[0] == 1);
}

static void a_fault_sticks(void) {
  gate->result = (int *)4096;
  CHECK(launch(1, 32, 0, 16) == CUDA_SUCCESS);
  CHECK(CU(cuStreamSynchronize, stream) == CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK(CU(cuMemAlloc, &block, SIZE) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void allocating_without_a_context(void) {
  CU_OK(cuCtxSetCurrent, NULL);
  CHECK(CU(cuMemAlloc, &block, SIZE) == CUDA_ERROR_INVALID_CONTEXT);
}
static void a_cubin_of_another_generation(void) {
  CHECK(CU(cuModuleLoadDataEx, &module, own_cubin(80), 0, NULL, NULL) == CUDA_ERROR_NO_BINARY_FOR_GPU);
}
static void copying_past_a_block(void) { CHECK(CU(cuMemcpyHtoDAsync, block + 256, host, SIZE, stream)); }
static void an_empty_grid(void) { CHECK(launch(0, 32, 0, 16)); }
static void too_many_threads(void) { CHECK(launch(1, 1056, 0, 16)); }
static void much_shared_memory_without_opting_in(void) { CHECK(launch(1, 32, 60000, 16)); }
static void too_many_parameters(void) { CHECK(launch(1, 32, 0, 32)); }

// Each runs in a process of its own. Where the real driver gives an error, the simulator may end that process.
static int holds(const char *name, void (*assumption)(void), int is_misuse) {
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    set_up();
    if (is_misuse) CHECK(freopen(name, "w", stderr) && setvbuf(stderr, NULL, _IONBF, 0) == 0);
    assumption();
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  int held = WIFEXITED(status) && (WEXITSTATUS(status) == 0 || (is_misuse && WEXITSTATUS(status) == VIOLATION));
  dprintf(STDOUT_FILENO, "%s %s%s\n", held ? "holds:" : "WRONG:", name, is_misuse ? " is refused" : "");
  return held;
}

#define HOLDS(assumption) all &= holds(#assumption, assumption, 0)
#define IS_REFUSED(misuse) all &= holds(#misuse, misuse, 1)

int main(void) {
  int all = 1;
  HOLDS(limits_are_as_simulated);
  HOLDS(primary_context_is_shared_but_not_made_current);
  HOLDS(a_reset_changes_the_id_and_not_the_handle);
  HOLDS(small_blocks_are_aligned_to_256);
  HOLDS(running_out_of_memory_does_not_stick);
  HOLDS(missing_symbols_are_not_found);
  HOLDS(pageable_upload_reads_its_source_before_returning);
  HOLDS(pinned_copies_wait_their_turn);
  HOLDS(queries_do_not_wait);
  HOLDS(streams_are_independent_until_joined_by_an_event);
  HOLDS(managed_memory_has_one_address);
  HOLDS(registered_memory_is_pinned);
  HOLDS(only_pageable_memory_has_no_type);
  HOLDS(rectangles_take_any_pitch);
  HOLDS(opting_in_allows_more_shared_memory);
  HOLDS(a_fault_sticks);
  IS_REFUSED(allocating_without_a_context);
  IS_REFUSED(a_cubin_of_another_generation);
  IS_REFUSED(copying_past_a_block);
  IS_REFUSED(an_empty_grid);
  IS_REFUSED(too_many_threads);
  IS_REFUSED(much_shared_memory_without_opting_in);
  IS_REFUSED(too_many_parameters);
  return !all;
}
