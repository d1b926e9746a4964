//! What a vendor supplies: a thin layer over its driver.

use std::ffi::CStr;
use std::ops::Range;

use omptarget_plugin::abi::{DeviceInfo, Handles, MemoryKind};
use omptarget_plugin::elf::{Elf, Machine};
use omptarget_plugin::timing::Interval;

use crate::driver::Names;
use crate::jit::Jit;
use crate::{Block, Result};

/// A GPU that has been found. Nothing has been made on it.
pub trait Gpu: Jit + Sized + Send + Sync + 'static {
    type Context: Context;

    const MACHINE: Machine;
    /// `None` for a GPU that no vendor's library drives.
    const DRIVER: Option<Names>;

    /// Starts the driver. Threads may race.
    fn discover() -> Result<Vec<Self>>;
    /// Its capabilities need only say what differs between GPUs.
    fn describe(&self) -> DeviceInfo;
    /// Whether the image is for its architecture.
    fn check(&self, image: &Elf) -> Result<()>;
    /// Threads may race, and the losers' contexts are dropped unused.
    fn open(&'static self) -> Result<Self::Context>;
}

/// What a GPU can do.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub default_threads: u32,
    pub default_teams: u32,
    pub max_threads: u32,
    pub max_teams: u32,
    pub warp: u32,
    /// Bytes of fast memory for one team, static and dynamic together.
    pub group_memory: u32,
    /// Ticks in a second of the clock that device code reads, or 0.
    pub clock: u64,
    /// How many warps can be resident at once.
    pub parallelism: u64,
    /// Shorter copies go through pinned memory of ours.
    pub staged_copy: usize,
    /// The heap to give an image that has a pool for one, or 0 if the driver has its own.
    pub heap: usize,
    /// How many warps can be making an RPC request at once.
    pub rpc_ports: usize,
}

/// What the driver knows about a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub max_threads: u32,
    pub static_group_memory: u32,
    /// In words, if that is known.
    pub argument_count: Option<usize>,
}

/// The size of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    pub dynamic_group_memory: u32,
}

/// A GPU in use. `enter` comes before the other functions, and those of its queues, on the same thread.
pub trait Context: Sized + Send + Sync + 'static {
    type Module: Send + Sync;
    type Function: Send + Sync;
    type Queue: Queue<Self>;

    /// The kernels that run an image's constructors and destructors.
    const INIT: &'static CStr;
    const FINI: &'static CStr;
    /// The driver loads a kernel when it is looked up, and may first wait for the kernels that are running.
    const KERNEL_LOOKUP_MAY_BLOCK: bool;
    /// The short copies of all queues run in one order, so one that waits for a kernel holds up the others.
    const QUEUES_SHARE_COPY_ORDER: bool;

    /// False only if nothing in the image uses the variable at these addresses.
    fn may_use(image: &Elf, variable: &Range<u64>) -> bool;

    fn enter(&self) -> Result<()>;
    fn limits(&self) -> &Limits;

    /// Aligned to at least `ALIGNMENT`.
    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize>;
    /// # Safety
    /// `address` came from `allocate`, and is no longer used.
    unsafe fn free(&self, kind: MemoryKind, address: usize) -> Result<()>;
    fn pin(&self, host: usize, size: usize) -> Result<usize>;
    fn unpin(&self, host: usize) -> Result<()>;
    /// Whether the driver would pass a copy of this host memory through pinned memory of its own, on the calling thread.
    fn stages_on_one_core(&self, _host: usize) -> bool {
        false
    }

    /// `image` outlives the module.
    fn load(&self, image: &[u8], elf: &Elf) -> Result<Self::Module>;
    /// # Safety
    /// Nothing of the module is used afterwards.
    unsafe fn unload(&self, module: &Self::Module) -> Result<()>;
    fn variable(&self, module: &Self::Module, name: &CStr) -> Result<usize>;
    fn function(&self, module: &Self::Module, name: &CStr) -> Result<(Self::Function, Needs)>;

    fn queue(&'static self) -> Result<Self::Queue>;
    /// Any thread may wait for a marker, while another waits for its queue.
    fn wait_for_marker(&self, marker: Marker) -> Result<()>;

    /// With a new queue of the driver's own kind, if asked.
    fn lend(&'static self, with_queue: bool) -> Result<Handles>;
    fn wait_for_lent(&'static self, queue: usize) -> Result<()>;
    /// # Safety
    /// `queue` came from `lend`, and is no longer used.
    unsafe fn destroy_lent(&self, queue: usize) -> Result<()>;
}

/// What both drivers promise of an allocation.
pub const ALIGNMENT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Upload,
    Download,
    Within,
}

/// An address on some GPU.
#[derive(Clone, Copy, Debug)]
pub struct PeerAddress {
    pub address: usize,
    /// What `allocate` gave for the block that holds it, if it is in one.
    pub allocation: Option<usize>,
}

/// The driver's handle for a point in a queue's work. It is good until the queue is next idle.
#[derive(Clone, Copy, Debug)]
pub struct Marker(pub usize);

/// After a marker, a queue takes this many operations without waiting for any.
pub const OPERATIONS_AFTER_MARKER: usize = 32;

/// How long a wait is expected to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Short,
    Long,
}

/// Work that is done in order, behind the host's back. One thread has it at a time, and it is never dropped.
///
/// Each unsafe function needs its addresses to stay valid until the queue is next idle. One that returns
/// false has done nothing, and the caller takes a slower way.
#[expect(clippy::missing_safety_doc, reason = "one contract for all")]
pub trait Queue<C: Context>: Send {
    /// The host's side is pinned memory from `allocate`.
    unsafe fn copy(&mut self, way: Direction, destination: usize, source: usize, size: usize) -> Result<()>;
    /// The host's side is any memory.
    unsafe fn copy_pageable(
        &mut self,
        way: Direction,
        destination: usize,
        source: usize,
        size: usize,
    ) -> Result<bool>;
    unsafe fn copy_from_peer(
        &mut self,
        destination: PeerAddress,
        peer: &C,
        source: PeerAddress,
        size: usize,
    ) -> Result<bool>;
    /// Whether `copy_block` takes such strides and addresses.
    fn takes(block: &Block) -> bool;
    /// As `copy`. A driver may still refuse a block that it `takes`.
    unsafe fn copy_block(&mut self, way: Direction, block: &Block) -> Result<bool>;
    /// The address and the size are multiples of 4.
    unsafe fn fill(&mut self, address: usize, size: usize, byte: u8) -> Result<()>;
    /// It has read `arguments` when it returns.
    unsafe fn launch(&mut self, function: &C::Function, shape: &Shape, arguments: &[usize]) -> Result<()>;
    /// Makes the device note when the next kernel starts and ends.
    fn time_next_kernel(&mut self);
    /// The queue is idle. The times of the latest kernel, which it was told to time.
    fn kernel_time(&mut self) -> Result<Interval>;
    /// The point after all work so far. `None` if that work is known to be done.
    fn marker(&mut self) -> Result<Option<Marker>>;
    fn wait(&mut self, expected: Expected) -> Result<()>;
    /// Whether it is idle. If so, this has had all the effects of `wait`.
    fn poll(&mut self) -> Result<bool>;
    /// It is idle. Lets go of the program's memory, which it may have locked for `copy_pageable`.
    fn unlock_host_memory(&mut self) -> Result<()>;
}
