// Calls the CUDA driver without linking it.
#ifndef CUDA_DRIVER_H
#define CUDA_DRIVER_H

#include "gpu.h"
#include <cuda.h>
#include <elf.h>

static inline void *driver_function(const char *name) {
  static void *driver;
  if (!driver) driver = dlopen("libcuda.so.1", RTLD_NOW);
  void *function = driver ? dlsym(driver, name) : NULL;
  if (!function) fprintf(stderr, "%s\n", dlerror()), _Exit(3);
  return function;
}

// The second step lets cuda.h replace a name with its versioned one.
#define CU(function, ...) CU_VERSIONED(function, __VA_ARGS__)
#define CU_VERSIONED(function, ...) ((__typeof__(&function))driver_function(#function))(__VA_ARGS__)
#define CU_OK(...) CHECK(CU(__VA_ARGS__) == CUDA_SUCCESS)

// Starts the driver, and makes the first GPU's primary context current.
static inline CUcontext enter_first_gpu(void) {
  CUdevice device;
  CUcontext context;
  CU_OK(cuInit, 0);
  CU_OK(cuDeviceGet, &device, 0);
  CU_OK(cuDevicePrimaryCtxRetain, &context, device);
  CU_OK(cuCtxSetCurrent, context);
  return context;
}

// A copy of this program's cubin for one architecture, with the rest of the file after it.
static inline void *own_cubin(int sm) {
  FILE *file = fopen("/proc/self/exe", "rb");
  CHECK(file && fseek(file, 0, SEEK_END) == 0);
  size_t size = ftell(file);
  char *bytes = (char *)malloc(size);
  rewind(file);
  CHECK(fread(bytes, 1, size, file) == size && fclose(file) == 0);
  for (size_t at = 8; at + sizeof(Elf64_Ehdr) <= size; at += 8) {
    const Elf64_Ehdr *header = (Elf64_Ehdr *)(bytes + at);
    if (!memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_machine == EM_CUDA && (header->e_flags & 0xff) == sm)
      return memmove(bytes, header, size - at);
  }
  CHECK(!"the program holds such a cubin");
  return NULL;
}

// Loads a cubin, and tells its device runtime that there is one GPU, whose clock counts nanoseconds.
static inline CUmodule load_module(const void *cubin) {
  CUmodule module;
  CUdeviceptr environment;
  const struct { uint32_t debug, devices, number, shared; uint64_t clock; } values = {0, 1, 0, 0, 1000000000};
  CU_OK(cuModuleLoadDataEx, &module, cubin, 0, NULL, NULL);
  CU_OK(cuModuleGetGlobal, &environment, NULL, module, "__omp_rtl_device_environment");
  CU_OK(cuMemcpyHtoD, environment, &values, sizeof values);
  CU_OK(cuStreamSynchronize, NULL);
  return module;
}

#if __clang_major__ < 20
struct Entry { void *address; const char *name; size_t size; int32_t flags, data; };
extern const struct Entry __start_omp_offloading_entries[], __stop_omp_offloading_entries[];
#define ENTRIES(end) __##end##_omp_offloading_entries
#else
struct Entry { uint64_t reserved, version_kind_and_flags; void *address; const char *name; uint64_t size, data, extra; };
extern const struct Entry __start_llvm_offload_entries[], __stop_llvm_offload_entries[];
#define ENTRIES(end) __##end##_llvm_offload_entries
#endif

// The kernel of the one target region in a function of this program.
static inline CUfunction own_kernel(CUmodule module, const char *function) {
  CUfunction kernel = NULL;
  for (const struct Entry *entry = ENTRIES(start); entry < ENTRIES(stop); entry++)
    if (strstr(entry->name, function)) CU_OK(cuModuleGetFunction, &kernel, module, entry->name);
  CHECK(kernel);
  return kernel;
}

// What stands for the launch environment of a kernel that needs none.
#define NO_ENVIRONMENT UINT64_MAX

#endif
