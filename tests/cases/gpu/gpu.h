// What the GPU cases share.
#ifndef GPU_H
#define GPU_H

#include "../check.h"
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

// 1 in the code that a real GPU runs, and 0 in the twin that a simulated one runs in its place.
#if defined(__NVPTX__) || defined(__AMDGCN__)
#define IS_GPU_CODE 1
#else
#define IS_GPU_CODE 0
#endif

#ifdef __cplusplus
extern "C" {
#endif
void *llvm_omp_target_alloc_host(size_t size, int device);
void *llvm_omp_target_alloc_shared(size_t size, int device);
#ifdef __cplusplus
}
#endif

// Zeroed memory that the host and device 0 both see while a kernel runs.
static inline void *pinned(size_t size) {
  void *block = llvm_omp_target_alloc_host(size, 0);
  CHECK(block);
  return memset(block, 0, size);
}

// Starts a section of the simulator's list of driver calls, for `calls` in simulator.sh.
static inline void section(const char *name) {
  const char *path = getenv("SIM_CALLS");
  if (!path) return;
  int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
  CHECK(dprintf(file, "== %s\n", name) > 0 && close(file) == 0);
}

#endif
