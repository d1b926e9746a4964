//! The table of functions that a plugin exports.

use std::ffi::{c_char, c_void};

use crate::batch::{Granted, Launch, Op, Stage};
use crate::timing::Interval;
use crate::{Fault, Text};

/// The revision of this interface. Each side uses only what both revisions have. Later revisions add only to the
/// ends of enums, of the two tables, which state their sizes, and of records that are passed one at a time by
/// pointer. `Op`, `Request`, `Symbol`, `Fault`, `IndirectCall` and `Interval` keep their sizes.
pub const ABI_VERSION: u32 = 2;

const _: () = assert!(size_of::<Op>() == 40 && size_of::<Request>() == 24 && size_of::<Symbol>() == 16);

/// The name of the one symbol that a plugin exports, a function of type [`GetPlugin`].
pub const ENTRY_POINT: &std::ffi::CStr = c"omptarget_plugin";

/// Returns the plugin's table, which lives as long as the process. It may be called more than once
/// and must not start a driver.
pub type GetPlugin = unsafe extern "C" fn(services: *const Services) -> *const PluginTable;

/// How much a logged line matters.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    /// Always shown, once for each text.
    Warning,
    /// Shown under `LIBOMPTARGET_DEBUG=1`.
    Debug,
}

/// What the runtime offers to plugins. It lives as long as the process.
#[repr(C)]
pub struct Services {
    /// The size of this structure.
    pub size: usize,
    /// Logs one line of UTF-8.
    pub log: unsafe extern "C" fn(level: LogLevel, text: *const u8, length: usize),
    /// From revision 2. Reports an error that no call can return, and ends the process.
    pub fatal: unsafe extern "C" fn(text: *const u8, length: usize) -> !,
    /// From revision 2. Writes the summary and the profile, before a plugin ends the process for a kernel.
    pub write_reports: extern "C" fn(),
    /// From revision 2. The runtime's `ABI_VERSION`. A plugin writes no field of a record that is newer.
    pub version: u32,
}

/// Where an allocation lives.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MemoryKind {
    /// The device's own memory.
    Device,
    /// Host memory that the device can reach.
    Pinned,
    /// Memory that moves to whichever side uses it.
    Managed,
}

/// What to allocate. Freeing repeats the request.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request {
    pub kind: MemoryKind,
    /// Never zero.
    pub size: usize,
    /// A power of two, 4096 at most.
    pub alignment: usize,
}

/// Kernels can use any host address, as `requires unified_shared_memory` demands.
pub const HOST_MEMORY_REACHABLE: u32 = 1;
/// Copies are plain memory operations on the calling thread, so short ones may run under a lock. The runtime may
/// also ask the OS to populate the pages of new device memory.
pub const IMMEDIATE_COPIES: u32 = 2;
/// Each batch and each copy is expensive. The runtime places a construct's small maps side by side, and
/// announces that memory with `Fresh`.
pub const COSTLY_CALLS: u32 = 4;
/// Mapped data is best left where it is on the host, as on an APU.
pub const ZERO_COPY: u32 = 8;
/// The driver may stop in an exit handler that it set while the device was opened or first loaded an image.
pub const STOPS_AT_EXIT: u32 = 16;

/// What a device is.
#[repr(C)]
#[derive(Clone, Debug, Default)]
pub struct DeviceInfo {
    pub name: Text,
    /// Stays the same from run to run, and differs from every other device's.
    pub uid: Text,
    /// Bytes of device memory.
    pub memory: u64,
    /// Bytes that one team can have as `groupprivate` memory.
    pub group_memory: u64,
    /// A union of `HOST_MEMORY_REACHABLE` and the like.
    pub capabilities: u32,
    /// The vendor's number in OpenMP's Additional Definitions.
    pub vendor: u32,
    /// The foreign runtime's number in OpenMP's Additional Definitions, or 0 for none.
    pub foreign_runtime: u32,
}

/// What a name in an image stands for.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// Resolves to a handle for `Launch`.
    Kernel,
    /// Resolves to a device address.
    Variable,
}

/// A name to look up in an image.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub kind: SymbolKind,
    /// How many earlier offload entries have this name: old compilers give two `static` variables one.
    pub occurrence: u32,
    pub name: *const c_char,
}

/// A function that device code may call through the host's pointer to it, or a slot of a vtable.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IndirectCall {
    pub host: usize,
    pub device: usize,
}

/// The foreign runtime's handles, for an interop object.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Handles {
    pub device: usize,
    /// 0 if the foreign runtime has no such thing.
    pub context: usize,
    /// 0 if none was asked for.
    pub queue: usize,
}

/// A plugin's functions. Any thread may call them, several at once. Only the optional ones may be null.
///
/// `device` counts from 0 within the plugin. A function that returns `bool` returns true on success
/// and otherwise fills in `fault`. The runtime takes a function beyond `size` as null.
#[repr(C)]
pub struct PluginTable {
    /// The size of this structure.
    pub size: usize,
    /// The `ABI_VERSION` that the plugin was built with.
    pub version: u32,
    /// The ELF machine type of the images that it runs.
    pub elf_machine: u16,
    /// Accelerators are numbered before the other devices that appear with them.
    pub is_accelerator: bool,

    /// Finds the driver and counts the devices. With none, it fails and says why. Threads may race.
    pub start: Option<unsafe extern "C" fn(count: *mut u32, fault: *mut Fault) -> bool>,
    /// Describes a device without opening it.
    pub describe: Option<unsafe extern "C" fn(device: u32, info: *mut DeviceInfo)>,
    /// Whether a device can run this ELF image. Must not call the dynamic loader.
    pub check_image:
        Option<unsafe extern "C" fn(device: u32, image: *const u8, size: usize, fault: *mut Fault) -> bool>,
    /// Makes a device ready for the functions below. `number` is its OpenMP device number. Threads may race.
    pub open_device: Option<unsafe extern "C" fn(device: u32, number: i32, fault: *mut Fault) -> bool>,

    /// Takes a copy of an image, whose bytes may vanish afterwards. Must not call the dynamic loader.
    pub stage_image: Option<
        unsafe extern "C" fn(
            device: u32,
            image: *const u8,
            size: usize,
            staged: *mut *mut c_void,
            fault: *mut Fault,
        ) -> bool,
    >,
    /// Loads a staged image and runs its own initialisers, once however many threads race. A caller
    /// may hold the dynamic loader's lock, so it must not wait for a thread that needs that lock.
    pub load_image: Option<unsafe extern "C" fn(image: *mut c_void, fault: *mut Fault) -> bool>,
    /// Resolves a name in a loaded image.
    pub find_symbol: Option<
        unsafe extern "C" fn(
            image: *mut c_void,
            symbol: Symbol,
            found: *mut usize,
            fault: *mut Fault,
        ) -> bool,
    >,
    /// Readies a loaded image for its first kernel, and runs the constructors that `load_image` has not.
    /// Called once, so it must not call the dynamic loader. `calls` are sorted by host address.
    pub construct_image: Option<
        unsafe extern "C" fn(
            image: *mut c_void,
            calls: *const IndirectCall,
            count: usize,
            fault: *mut Fault,
        ) -> bool,
    >,
    /// Runs a loaded image's own destructors. Its kernels and variables stay usable.
    pub finalize_image: Option<unsafe extern "C" fn(image: *mut c_void, fault: *mut Fault) -> bool>,
    /// Gives back everything that a staged image holds, loaded or not.
    pub unload_image: Option<unsafe extern "C" fn(image: *mut c_void)>,

    /// Allocates memory. The runtime pools it, so this need not be fast.
    pub allocate: Option<
        unsafe extern "C" fn(device: u32, request: Request, address: *mut usize, fault: *mut Fault) -> bool,
    >,
    /// Frees what `allocate` gave for the same request.
    pub free: Option<unsafe extern "C" fn(device: u32, request: Request, address: usize)>,
    /// Locks host memory in place and gives the address by which the device reaches it.
    pub pin: Option<
        unsafe extern "C" fn(
            device: u32,
            host: usize,
            size: usize,
            address: *mut usize,
            fault: *mut Fault,
        ) -> bool,
    >,
    /// Undoes one `pin`.
    pub unpin: Option<unsafe extern "C" fn(device: u32, host: usize, fault: *mut Fault) -> bool>,

    /// Carries out a batch as if in order, and returns when all of it is done. `OUT_OF_MEMORY` means
    /// that no kernel has run, so that the batch may be submitted again.
    pub submit:
        Option<unsafe extern "C" fn(device: u32, ops: *const Op, count: usize, fault: *mut Fault) -> bool>,

    /// Optional, together with `poll`. As `submit` for a batch with no downloads, but it returns once it
    /// has read the operations and their host memory.
    pub begin: Option<
        unsafe extern "C" fn(
            device: u32,
            ops: *const Op,
            count: usize,
            batch: *mut *mut c_void,
            fault: *mut Fault,
        ) -> bool,
    >,
    /// Asks, without waiting, whether a begun batch is done. One that is done or has failed is gone.
    pub poll: Option<unsafe extern "C" fn(batch: *mut c_void, is_done: *mut bool, fault: *mut Fault) -> bool>,

    /// Optional, together with the next two. Lends the device's handles, with a queue of the caller's own
    /// if `with_queue`.
    pub lend: Option<
        unsafe extern "C" fn(
            device: u32,
            with_queue: bool,
            handles: *mut Handles,
            loan: *mut *mut c_void,
            fault: *mut Fault,
        ) -> bool,
    >,
    /// Waits for the work that the program has put on a loan's queue.
    pub wait_for_loan: Option<unsafe extern "C" fn(loan: *mut c_void, fault: *mut Fault) -> bool>,
    /// Ends a loan whose queue is idle.
    pub end_loan: Option<unsafe extern "C" fn(loan: *mut c_void)>,

    /// Optional. Says what a launch would get, for reports. `granted` starts as one team of one thread.
    pub describe_launch:
        Option<unsafe extern "C" fn(device: u32, launch: *const Launch, granted: *mut Granted)>,

    /// Optional, from revision 2. Called when a library with an image of `elf_machine` registers, before that
    /// library's own constructors. It may load the driver, so that the driver's exit handlers run after the
    /// library's static destructors. It must not start the driver. Only a plugin beside the runtime gets it.
    /// `before_stop` runs the images' destructors. The plugin may call it if the driver is about to stop.
    pub load_driver: Option<unsafe extern "C" fn(before_stop: extern "C" fn())>,

    /// Optional, from revision 2, together with the next four. It takes the place of `begin`. As `submit`, but
    /// it returns a token for the batch without waiting. The operations and their descriptions are valid only
    /// during the call. The memory that they copy stays valid until the batch is done.
    ///
    /// A batch has at most one kernel, and only contiguous downloads follow it. They write no host memory
    /// before a wait for `Downloads`, because the runtime may still drop them.
    pub queue: Option<
        unsafe extern "C" fn(
            device: u32,
            ops: *const Op,
            count: usize,
            token: *mut *mut c_void,
            fault: *mut Fault,
        ) -> bool,
    >,
    /// Asks, without waiting, whether the device has finished what it was given for a batch.
    pub query:
        Option<unsafe extern "C" fn(token: *mut c_void, is_done: *mut bool, fault: *mut Fault) -> bool>,
    /// Waits until a batch has passed a stage. Several threads may wait at once, and more than once.
    pub wait: Option<unsafe extern "C" fn(token: *mut c_void, stage: Stage, fault: *mut Fault) -> bool>,
    /// Takes the place of a wait for `Downloads`, if the kernel's results are no longer wanted.
    pub drop_downloads: Option<unsafe extern "C" fn(token: *mut c_void, fault: *mut Fault) -> bool>,
    /// Gives back what a batch holds. Any thread may call it.
    pub release: Option<unsafe extern "C" fn(token: *mut c_void)>,

    /// Optional, from revision 2. Asks for the times of the operations of the next batch that this thread
    /// submits or queues. The plugin fills in those that it knows, before it returns from `submit` or from
    /// the first wait for `Kernel`, or for `Downloads` if there is no kernel. A count of 0 withdraws the request.
    pub request_times: Option<unsafe extern "C" fn(times: *mut Interval, count: usize)>,

    /// Optional, from revision 2. Makes a symbol that a staged image imports stand for `address`, which
    /// `find_symbol` gave for a `Variable` in another image on the same device. It comes before `load_image`, unless
    /// images import from each other. Threads may race, with the same address.
    pub bind_import: Option<
        unsafe extern "C" fn(
            image: *mut c_void,
            name: *const c_char,
            address: usize,
            fault: *mut Fault,
        ) -> bool,
    >,
    /// Optional, from revision 2. Gives the words, in UTF-8, with which a message about this kernel starts, for a
    /// fault that no call can return. Threads may race.
    pub label_kernel: Option<unsafe extern "C" fn(kernel: usize, text: *const u8, length: usize)>,
}
