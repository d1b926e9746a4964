//! What the virtual GPU's plugin and its worker agree on.
//!
//! The worker's standard input is a socket for these messages, and its standard output the file that holds the memory.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The file has one region that all can reach, and then one for each GPU. Each process maps them here.
pub const MEMORY_START: usize = 0x2400_0000_0000;
pub const REGION_SIZE: usize = 256 << 30;
/// Regions for more GPUs than there can be.
pub const MEMORY_SIZE: usize = 16 * REGION_SIZE;
/// As a float it is not a number, and as a pointer it leads nowhere.
pub const POISON: u8 = 0xff;
/// The most dynamic shared memory of a team, as on an H100.
pub const GROUP_MEMORY: u32 = 227 << 10;
pub const WARP: u32 = 32;
/// In one team.
pub const MAX_THREADS: u32 = 1024;

/// Added to a kernel's name, they name a function that takes its arguments as an array, and their count.
pub const ENTRY: &str = ".entry";
pub const ARITY: &str = ".arity";
pub const INIT: &std::ffi::CStr = c"virtual.init";
pub const FINI: &std::ffi::CStr = c"virtual.fini";

/// The checker's worker exports this function, of type [`Serve`]. It is then itself the virtual GPU's process.
pub const SERVE: &std::ffi::CStr = c"omptarget_virtual_gpu_serve";
/// Takes over a socket, and answers its requests on a new thread. The caller has mapped the memory.
pub type Serve = unsafe extern "C" fn(socket: std::os::fd::RawFd);

/// The region for pinned and managed memory, or that of a GPU.
pub fn region(gpu: Option<u32>) -> Range<usize> {
    let start = MEMORY_START + gpu.map_or(0, |gpu| gpu as usize + 1) * REGION_SIZE;
    start..start + REGION_SIZE
}

/// The first message.
#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    pub settings: Settings,
    /// The address of the file's first byte, and the parts of the file that kernels can reach.
    pub memory_start: usize,
    pub reachable: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// Chooses the order of teams and threads.
    pub seed: u32,
    /// How many teams run at once.
    pub cores: u32,
    /// For how many seconds all threads may spin before that counts as a deadlock. 0 is for ever.
    pub patience: u32,
    pub stack_size: usize,
    pub heap_size: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub image: usize,
    pub entry: usize,
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    pub dynamic_group_memory: u32,
    pub arguments: Vec<usize>,
}

/// Each is sent with a number, which its answer repeats.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered with the address at which it lies.
    Load(Vec<u8>),
    Unload(usize),
    /// For memory outside the regions: an image's variables, and what kernels allocate.
    Read(Range<usize>),
    Write(usize, Vec<u8>),
    /// Answered with what kernels have printed.
    Launch(Launch),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Answer(u64, Result<Vec<u8>, String>),
    /// A kernel has failed, and the worker ends.
    Failed {
        why: String,
        printed: Vec<u8>,
    },
}
