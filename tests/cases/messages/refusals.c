// Record/replay and kernel-language launches are refused with a message that names them, never with success.
// CLANG: 22
// RUN: fatal ./a record && says '^omptarget: .*record.*replay'
// RUN: fatal ./a replay && says '^omptarget: .*replay'
// RUN: fatal ./a launch && says '^omptarget: .*llvmLaunchKernel'
#include "../check.h"
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct { unsigned x, y, z; } dim3;
unsigned llvmLaunchKernel(const void *kernel, dim3 grid, dim3 block, void *arguments, size_t shared, void *stream);
int __tgt_activate_record_replay(int64_t device, uint64_t size, void *address, bool record, bool save, uint64_t *offset);
int __tgt_target_kernel_replay(void *place, int64_t device, void *kernel, void *memory, int64_t size, void **arguments,
                               ptrdiff_t *offsets, int count, int teams, int threads, uint64_t trips);

int main(int argc, char **argv) {
  require_device_with_own_memory();
  uint64_t offset = 0;
  dim3 one = {1, 1, 1};
  if (!strcmp(argv[1], "record")) CHECK(__tgt_activate_record_replay(0, 4096, NULL, true, false, &offset));
  if (!strcmp(argv[1], "replay")) CHECK(__tgt_target_kernel_replay(NULL, 0, main, NULL, 0, NULL, NULL, 0, 1, 1, 0));
  if (!strcmp(argv[1], "launch")) CHECK(llvmLaunchKernel(main, one, one, NULL, 0, NULL));
}
