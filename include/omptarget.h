// What omptarget offers to programs beyond <omp.h>. Made by `cargo xtask headers`: do not edit.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef OMPTARGET_H
#define OMPTARGET_H

#include <stddef.h>
#include <stdint.h>

// The bytes of one image.
typedef struct __tgt_device_image {
  const void *begin;
  const void *end;
  // The module's table again. It is not read.
  const void *entries_begin;
  const void *entries_end;
} __tgt_device_image;

// What a module registers: its images, and its table of offload entries.
typedef struct __tgt_bin_desc {
  int32_t image_count;
  const struct __tgt_device_image *images;
  const void *entries_begin;
  const void *entries_end;
} __tgt_bin_desc;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Describes every plugin and its devices as JSON, as `omptarget info --json` prints them.
//
// It starts the plugins, but opens no device. The caller gives the text to `free`.
char *omptarget_describe_devices(void);

// Describes a module as JSON: its images and entries, and the devices that can run it.
//
// The module is neither registered nor loaded. The caller gives the text to `free`.
char *omptarget_describe_module(const struct __tgt_bin_desc *descriptor);

// The number of devices. libomp looks for this name before `omp_get_num_devices`.
int __tgt_get_num_devices(void);

// Prints a device's properties on standard output. Returns 1 if there is such a device, else 0.
int __tgt_print_device_info(int64_t device);

// PyOMP's own addition. Gives the properties by which it chooses a compiler to `receive`, and returns 1 if there is
// such a device.
int __tgt_get_device_info(int device,
                          void (*receive)(const uint8_t*, size_t));

// Replaces the value of `LIBOMPTARGET_INFO`.
void __tgt_set_info_flag(uint32_t flags);

// Allocates the device's own memory.
void *llvm_omp_target_alloc_device(size_t size, int device);

// Allocates host memory that the device can reach.
void *llvm_omp_target_alloc_host(size_t size, int device);

// Allocates memory that moves to whichever side uses it.
void *llvm_omp_target_alloc_shared(size_t size, int device);

void llvm_omp_target_free_device(void *block, int device);

void llvm_omp_target_free_host(void *block, int device);

void llvm_omp_target_free_shared(void *block, int device);

// Locks host memory in place, and returns the device's address for it, or null.
void *llvm_omp_target_lock_mem(void *host, size_t size, int device);

void llvm_omp_target_unlock_mem(void *host, int device);

// Registers a module's device images. They must stay in memory until it is unregistered.
void __tgt_register_lib(struct __tgt_bin_desc *descriptor);

// Runs a module's device destructors and unloads its images.
void __tgt_unregister_lib(struct __tgt_bin_desc *descriptor);

// The `requires` clauses of the module that registers next.
void __tgt_register_requires(int64_t flags);

// Opens every device now, even one that no registered image can run on.
void __tgt_init_all_rtls(void);

// Starts the runtime, as registering a module also does.
void __tgt_rtl_init(void);

// Has nothing to do: the runtime stays usable until the process ends.
void __tgt_rtl_deinit(void);

extern size_t _Unwind_GetIPInfo(void *frame, int *is_interrupted);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* OMPTARGET_H */
