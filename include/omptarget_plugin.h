// The interface between omptarget and a device plugin. Made by `cargo xtask headers`: do not edit.
// A plugin exports one function, `omptarget_plugin`, of type `Omptarget_GetPlugin`.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef OMPTARGET_PLUGIN_H
#define OMPTARGET_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The revision of this interface. Later revisions only add to the ends of structures and enums,
// and the runtime sends a plugin nothing newer than the revision that it states.
#define Omptarget_ABI_VERSION 1

// Kernels can use any host address, as `requires unified_shared_memory` demands.
#define Omptarget_HOST_MEMORY_REACHABLE 1

// Copies are plain memory operations on the calling thread, so short ones may run under a lock.
#define Omptarget_IMMEDIATE_COPIES 2

// Each batch and each copy is dear. The runtime puts a construct's small maps in one block, which it
// announces with `Fresh`, and makes one batch of a whole region where it can.
#define Omptarget_COSTLY_CALLS 4

// Mapped data is best left where it is on the host, as on an APU.
#define Omptarget_ZERO_COPY 8

// The driver may stop in an exit handler that it set while the device was opened or first loaded an image.
#define Omptarget_STOPS_AT_EXIT 16

// The most dimensions that a section can have.
#define Omptarget_MAX_DIMENSIONS 32

// The room in a `Text`, with its terminator.
#define Omptarget_TEXT_SIZE 512

// What a name in an image stands for.
enum Omptarget_SymbolKind
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // Resolves to a handle for `Launch`.
  Omptarget_SymbolKind_Kernel,
  // Resolves to a device address.
  Omptarget_SymbolKind_Variable,
};
#ifndef __cplusplus
typedef uint32_t Omptarget_SymbolKind;
#endif // __cplusplus

// Where an allocation lives.
enum Omptarget_MemoryKind
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // The device's own memory.
  Omptarget_MemoryKind_Device,
  // Host memory that the device can reach.
  Omptarget_MemoryKind_Pinned,
  // Memory that moves to whichever side uses it.
  Omptarget_MemoryKind_Managed,
};
#ifndef __cplusplus
typedef uint32_t Omptarget_MemoryKind;
#endif // __cplusplus

// How a kernel takes its arguments.
enum Omptarget_Convention
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // One parameter for each argument.
  Omptarget_Convention_Plain,
  // As `Plain`, and the first argument is a zero that a GPU replaces with its launch environment.
  Omptarget_Convention_EnvironmentFirst,
  // That zero comes last, and a CPU kernel takes one array of pointers to the arguments.
  Omptarget_Convention_EnvironmentLast,
};
#ifndef __cplusplus
typedef uint32_t Omptarget_Convention;
#endif // __cplusplus

// What to do when a team's dynamic memory does not fit in the device's fast memory.
enum Omptarget_GroupFallback
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  Omptarget_GroupFallback_Abort,
  // The kernel gets a null pointer.
  Omptarget_GroupFallback_Null,
  // It comes from ordinary device memory.
  Omptarget_GroupFallback_DeviceMemory,
};
#ifndef __cplusplus
typedef uint32_t Omptarget_GroupFallback;
#endif // __cplusplus

// How a GPU kernel uses its threads.
enum Omptarget_Mode
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // It has no OpenMP runtime, and takes its clauses as they are.
  Omptarget_Mode_Bare,
  // One thread of a team runs it, and a warp is set aside for that.
  Omptarget_Mode_Generic,
  // Written as `Generic`, and made by the optimiser to run on all threads.
  Omptarget_Mode_GenericAsSpmd,
  Omptarget_Mode_Spmd,
  // As `Spmd` with the loop gone: it needs a thread for every iteration.
  Omptarget_Mode_NoLoop,
};
#ifndef __cplusplus
typedef uint32_t Omptarget_Mode;
#endif // __cplusplus

// How much a logged line matters.
enum Omptarget_LogLevel
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // Always shown, once for each text.
  Omptarget_LogLevel_Warning,
  // Shown under `LIBOMPTARGET_DEBUG=1`.
  Omptarget_LogLevel_Debug,
};
#ifndef __cplusplus
typedef uint32_t Omptarget_LogLevel;
#endif // __cplusplus

// The class of a failure. A number and not an enum, so that an unknown one from C is harmless.
typedef uint32_t Omptarget_FaultKind;
// Anything not named below.
#define Omptarget_FaultKind_OTHER 0
// The runtime answers by giving back cached memory and trying again.
#define Omptarget_FaultKind_OUT_OF_MEMORY 1
// The image has no such symbol.
#define Omptarget_FaultKind_NOT_FOUND 2
// The process has lost the device for good, by `fork` or because the driver has shut down at exit.
#define Omptarget_FaultKind_UNAVAILABLE 3

// A NUL-terminated string in place.
typedef struct Omptarget_Text {
  uint8_t bytes[Omptarget_TEXT_SIZE];
} Omptarget_Text;

// Why a call failed. The plugin fills in every field.
typedef struct Omptarget_Fault {
  Omptarget_FaultKind kind;
  // The device address at fault, or 0.
  size_t address;
  // The cause, in the driver's words where there are any.
  struct Omptarget_Text text;
} Omptarget_Fault;

// What a device is.
typedef struct Omptarget_DeviceInfo {
  struct Omptarget_Text name;
  // Stays the same from run to run, and differs from every other device's.
  struct Omptarget_Text uid;
  // Bytes of device memory.
  uint64_t memory;
  // Bytes that one team can have as `groupprivate` memory.
  uint64_t group_memory;
  // A union of `HOST_MEMORY_REACHABLE` and the like.
  uint32_t capabilities;
  // The vendor's number in OpenMP's Additional Definitions.
  uint32_t vendor;
  // The foreign runtime's number in OpenMP's Additional Definitions, or 0 for none.
  uint32_t foreign_runtime;
} Omptarget_DeviceInfo;

// A name to look up in an image.
typedef struct Omptarget_Symbol {
  Omptarget_SymbolKind kind;
  // How many earlier offload entries have this name: old compilers give two `static` variables one.
  uint32_t occurrence;
  const char *name;
} Omptarget_Symbol;

// A function that device code may call through the host's pointer to it, or a slot of a vtable.
typedef struct Omptarget_IndirectCall {
  size_t host;
  size_t device;
} Omptarget_IndirectCall;

// What to allocate. Freeing repeats the request.
typedef struct Omptarget_Request {
  Omptarget_MemoryKind kind;
  // Never zero.
  size_t size;
  // A power of two, 4096 at most.
  size_t alignment;
} Omptarget_Request;

// Which memories a copy joins.
enum Omptarget_Route_Tag
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // From the host to the batch's device.
  Omptarget_Route_Upload,
  // From the batch's device to the host.
  Omptarget_Route_Download,
  // To the batch's device from this one of the same plugin, which may be itself.
  Omptarget_Route_Peer,
};
#ifndef __cplusplus
typedef uint32_t Omptarget_Route_Tag;
#endif // __cplusplus

typedef struct Omptarget_Route {
  Omptarget_Route_Tag tag;
  union {
    struct {
      uint32_t peer;
    };
  };
} Omptarget_Route;

// One level of repetition. Strides are in bytes.
typedef struct Omptarget_Dimension {
  size_t count;
  size_t destination_stride;
  size_t source_stride;
} Omptarget_Dimension;

// A run of bytes, repeated along each dimension.
typedef struct Omptarget_StridedCopy {
  size_t destination;
  size_t source;
  // Bytes that are contiguous on both sides.
  size_t run;
  // How many of `dimensions` are in use.
  size_t rank;
  // Innermost first. Every count is at least 2.
  struct Omptarget_Dimension dimensions[Omptarget_MAX_DIMENSIONS];
} Omptarget_StridedCopy;

// What a construct's clauses say about its size. Zero leaves the choice to the plugin.
typedef struct Omptarget_Geometry {
  uint32_t teams[3];
  uint32_t threads[3];
  // Bytes of dynamic memory for each team.
  uint32_t group_memory;
  Omptarget_GroupFallback group_fallback;
  // Iterations of the distributed loop.
  uint64_t trip_count;
} Omptarget_Geometry;

// One run of a kernel.
typedef struct Omptarget_Launch {
  // What `find_symbol` gave.
  size_t kernel;
  const size_t *arguments;
  size_t argument_count;
  Omptarget_Convention convention;
  struct Omptarget_Geometry geometry;
} Omptarget_Launch;

// One step of a batch. What it points to lives until the batch is done. Downloads that follow each
// other may be made in any order.
enum Omptarget_Op_Tag
#ifdef __cplusplus
  : uint32_t
#endif // __cplusplus
 {
  // Copies `size` bytes.
  Omptarget_Op_Copy,
  // Copies a rectangular section.
  Omptarget_Op_Strided,
  // Writes one pointer to device memory, at any alignment.
  Omptarget_Op_Store,
  // Sets `size` bytes of device memory.
  Omptarget_Op_Fill,
  // Runs a kernel.
  Omptarget_Op_Run,
  // Says that a block holds nothing yet, so that the writes to it before the next kernel may be
  // joined into one that also covers the gaps. Only for a device with `COSTLY_CALLS`.
  Omptarget_Op_Fresh,
};
#ifndef __cplusplus
typedef uint32_t Omptarget_Op_Tag;
#endif // __cplusplus

typedef struct Omptarget_Op_Omptarget_Copy_Body {
  struct Omptarget_Route route;
  size_t destination;
  size_t source;
  size_t size;
} Omptarget_Op_Omptarget_Copy_Body;

typedef struct Omptarget_Op_Omptarget_Strided_Body {
  struct Omptarget_Route route;
  const struct Omptarget_StridedCopy *copy;
} Omptarget_Op_Omptarget_Strided_Body;

typedef struct Omptarget_Op_Omptarget_Store_Body {
  size_t address;
  size_t value;
} Omptarget_Op_Omptarget_Store_Body;

typedef struct Omptarget_Op_Omptarget_Fill_Body {
  size_t address;
  size_t size;
  uint8_t byte;
} Omptarget_Op_Omptarget_Fill_Body;

typedef struct Omptarget_Op_Omptarget_Fresh_Body {
  size_t address;
  size_t size;
} Omptarget_Op_Omptarget_Fresh_Body;

typedef struct Omptarget_Op {
  Omptarget_Op_Tag tag;
  union {
    Omptarget_Op_Omptarget_Copy_Body copy;
    Omptarget_Op_Omptarget_Strided_Body strided;
    Omptarget_Op_Omptarget_Store_Body store;
    Omptarget_Op_Omptarget_Fill_Body fill;
    struct {
      const struct Omptarget_Launch *run;
    };
    Omptarget_Op_Omptarget_Fresh_Body fresh;
  };
} Omptarget_Op;

// The foreign runtime's handles, for an interop object.
typedef struct Omptarget_Handles {
  size_t device;
  // 0 if the foreign runtime has no such thing.
  size_t context;
  // 0 if none was asked for.
  size_t queue;
} Omptarget_Handles;

// What a launch gets.
typedef struct Omptarget_Granted {
  uint32_t teams[3];
  uint32_t threads[3];
  Omptarget_Mode mode;
} Omptarget_Granted;

// A plugin's functions. Any thread may call them, several at once. Only the optional ones may be null.
//
// `device` counts from 0 within the plugin. A function that returns `bool` returns true on success
// and otherwise fills in `fault`.
typedef struct Omptarget_PluginTable {
  // The size of this structure.
  size_t size;
  // The `ABI_VERSION` that the plugin was built with.
  uint32_t version;
  // The ELF machine type of the images that it runs.
  uint16_t elf_machine;
  // Accelerators are numbered before the other devices that appear with them.
  bool is_accelerator;
  // Finds the driver and counts the devices. With none, it fails and says why. Threads may race.
  bool (*start)(uint32_t *count, struct Omptarget_Fault *fault);
  // Describes a device without opening it.
  void (*describe)(uint32_t device, struct Omptarget_DeviceInfo *info);
  // Whether a device can run this ELF image. Must not call the dynamic loader.
  bool (*check_image)(uint32_t device,
                      const uint8_t *image,
                      size_t size,
                      struct Omptarget_Fault *fault);
  // Makes a device ready for the functions below. `number` is its OpenMP device number. Threads may race.
  bool (*open_device)(uint32_t device, int32_t number, struct Omptarget_Fault *fault);
  // Takes a copy of an image, whose bytes may vanish afterwards. Must not call the dynamic loader.
  bool (*stage_image)(uint32_t device,
                      const uint8_t *image,
                      size_t size,
                      void **staged,
                      struct Omptarget_Fault *fault);
  // Loads a staged image and runs its own initialisers, once however many threads race. A caller
  // may hold the dynamic loader's lock, so it must not wait for a thread that needs that lock.
  bool (*load_image)(void *image, struct Omptarget_Fault *fault);
  // Resolves a name in a loaded image.
  bool (*find_symbol)(void *image,
                      struct Omptarget_Symbol symbol,
                      size_t *found,
                      struct Omptarget_Fault *fault);
  // Readies a loaded image for its first kernel, and runs the constructors that `load_image` has not.
  // Called once, so it must not call the dynamic loader. `calls` are sorted by host address.
  bool (*construct_image)(void *image,
                          const struct Omptarget_IndirectCall *calls,
                          size_t count,
                          struct Omptarget_Fault *fault);
  // Runs a loaded image's own destructors. Its kernels and variables stay usable.
  bool (*finalize_image)(void *image, struct Omptarget_Fault *fault);
  // Gives back everything that a staged image holds, loaded or not.
  void (*unload_image)(void *image);
  // Allocates memory. The runtime pools it, so this need not be fast.
  bool (*allocate)(uint32_t device,
                   struct Omptarget_Request request,
                   size_t *address,
                   struct Omptarget_Fault *fault);
  // Frees what `allocate` gave for the same request.
  void (*free)(uint32_t device, struct Omptarget_Request request, size_t address);
  // Locks host memory in place and gives the address by which the device reaches it.
  bool (*pin)(uint32_t device,
              size_t host,
              size_t size,
              size_t *address,
              struct Omptarget_Fault *fault);
  // Undoes one `pin`.
  bool (*unpin)(uint32_t device, size_t host, struct Omptarget_Fault *fault);
  // Carries out a batch as if in order, and returns when all of it is done. `OUT_OF_MEMORY` means
  // that no kernel has run, so that the batch may be submitted again.
  bool (*submit)(uint32_t device,
                 const struct Omptarget_Op *ops,
                 size_t count,
                 struct Omptarget_Fault *fault);
  // Optional, together with `poll`. As `submit` for a batch with no downloads, but it returns once it
  // has read the operations and their host memory.
  bool (*begin)(uint32_t device,
                const struct Omptarget_Op *ops,
                size_t count,
                void **batch,
                struct Omptarget_Fault *fault);
  // Asks, without waiting, whether a begun batch is done. One that is done or has failed is gone.
  bool (*poll)(void *batch, bool *is_done, struct Omptarget_Fault *fault);
  // Optional, together with the next two. Lends the device's handles, with a queue of the caller's own
  // if `with_queue`.
  bool (*lend)(uint32_t device,
               bool with_queue,
               struct Omptarget_Handles *handles,
               void **loan,
               struct Omptarget_Fault *fault);
  // Waits for the work that the program has put on a loan's queue.
  bool (*wait_for_loan)(void *loan, struct Omptarget_Fault *fault);
  // Ends a loan whose queue is idle.
  void (*end_loan)(void *loan);
  // Optional. Says what a launch would get, for reports. `granted` starts as one team of one thread.
  void (*describe_launch)(uint32_t device,
                          const struct Omptarget_Launch *launch,
                          struct Omptarget_Granted *granted);
} Omptarget_PluginTable;

// What the runtime offers to plugins. It lives as long as the process.
typedef struct Omptarget_Services {
  // The size of this structure.
  size_t size;
  // Logs one line of UTF-8.
  void (*log)(Omptarget_LogLevel level, const uint8_t *text, size_t length);
} Omptarget_Services;

// Returns the plugin's table, which lives as long as the process. It may be called more than once
// and must not start a driver.
typedef const struct Omptarget_PluginTable *(*Omptarget_GetPlugin)(const struct Omptarget_Services *services);







#endif  /* OMPTARGET_PLUGIN_H */
