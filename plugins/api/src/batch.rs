//! The work that a plugin is given. It knows no map rule: only copies and launches.

use crate::StridedCopy;

/// Which memories a copy joins.
#[repr(C, u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From the host to the batch's device.
    Upload,
    /// From the batch's device to the host.
    Download,
    /// To the batch's device from this one of the same plugin, which may be itself.
    Peer(u32),
}

/// How a kernel takes its arguments.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// One parameter for each argument.
    Plain,
    /// As `Plain`, and the first argument is a zero that a GPU replaces with its launch environment.
    EnvironmentFirst,
    /// That zero comes last, and a CPU kernel takes one array of pointers to the arguments.
    EnvironmentLast,
}

/// What to do when a team's dynamic memory does not fit in the device's fast memory.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GroupFallback {
    #[default]
    Abort,
    /// The kernel gets a null pointer.
    Null,
    /// It comes from ordinary device memory.
    DeviceMemory,
}

/// What a construct's clauses say about its size. Zero leaves the choice to the plugin.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Geometry {
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    /// Bytes of dynamic memory for each team.
    pub group_memory: u32,
    pub group_fallback: GroupFallback,
    /// Iterations of the distributed loop.
    pub trip_count: u64,
}

/// How a GPU kernel uses its threads.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// It has no OpenMP runtime, and takes its clauses as they are.
    #[default]
    Bare,
    /// One thread of a team runs it, and a warp is set aside for that.
    Generic,
    /// Written as `Generic`, and made by the optimiser to run on all threads.
    GenericAsSpmd,
    Spmd,
    /// As `Spmd` with the loop gone: it needs a thread for every iteration.
    NoLoop,
}

impl Mode {
    /// For a number that comes from C.
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::Bare, Self::Generic, Self::GenericAsSpmd, Self::Spmd, Self::NoLoop]
            .into_iter()
            .find(|&mode| mode as u32 == number)
    }
}

/// What a launch gets.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Granted {
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    pub mode: Mode,
}

impl Granted {
    /// cbindgen:ignore
    pub const ONE: Self = Self { teams: [1; 3], threads: [1; 3], mode: Mode::Generic };
}

/// One run of a kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// What `find_symbol` gave.
    pub kernel: usize,
    pub arguments: *const usize,
    pub argument_count: usize,
    pub convention: Convention,
    pub geometry: Geometry,
}

/// One step of a batch. What it points to lives until the batch is done. Downloads that follow each
/// other may be made in any order.
#[repr(C, u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Copies `size` bytes.
    Copy { route: Route, destination: usize, source: usize, size: usize },
    /// Copies a rectangular section.
    Strided { route: Route, copy: *const StridedCopy },
    /// Writes one pointer to device memory, at any alignment.
    Store { address: usize, value: usize },
    /// Sets `size` bytes of device memory.
    Fill { address: usize, size: usize, byte: u8 },
    /// Runs a kernel.
    Run(*const Launch),
    /// Says that a block holds nothing yet, so that the writes to it before the next kernel may be
    /// joined into one that also covers the gaps. Only for a device with `COSTLY_CALLS`.
    Fresh { address: usize, size: usize },
}

/// A point in a queued batch.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// All that comes before the kernel is done. Only for a batch with a kernel.
    Uploads,
    /// The kernel is done. The calling thread has just queued or queried the batch, so a driver's context that
    /// the plugin made current for it still is.
    Kernel,
    /// All is done, and the batch no longer uses host memory. With a kernel, it directly follows `Kernel`.
    Downloads,
}
