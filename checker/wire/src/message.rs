//! The program sends a [`Command`], and receives [`WorkerMessage`]s until the command is done. It replies to
//! each fault on the way.

use std::ffi::CString;

use omptarget_plugin::abi::SymbolKind;
use omptarget_plugin::batch::{Convention, Geometry};
use omptarget_trap::memory::Protection;
use omptarget_trap::{Access, Frame, Span, SpanDef};
use serde::{Deserialize, Serialize};

use crate::serde_remote;

/// A change to the worker's address space.
#[derive(Debug, Serialize, Deserialize)]
pub enum Change {
    /// Maps a part of the storage file.
    Mmap {
        #[serde(with = "SpanDef")]
        pages: Span,
        offset: usize,
        protection: Protection,
    },
    Protect(#[serde(with = "SpanDef")] Span, Protection),
    /// Maps new pages with these bytes at an unmapped address.
    MmapTemporary {
        address: usize,
        bytes: Vec<u8>,
    },
    Remove(#[serde(with = "SpanDef")] Span),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KernelLaunch {
    pub device: u32,
    pub handle: usize,
    pub arguments: Vec<usize>,
    #[serde(with = "serde_remote::ConventionDef")]
    pub convention: Convention,
    #[serde(with = "serde_remote::GeometryDef")]
    pub geometry: Geometry,
    /// Only the virtual GPU can.
    pub finds_races: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RacingAccess {
    pub team: u32,
    pub thread: u32,
    pub writes: bool,
    /// `file:line`.
    pub place: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Race {
    pub address: usize,
    pub is_in_team_memory: bool,
    /// The earlier one comes first.
    pub accesses: [RacingAccess; 2],
}

/// Where a thread is.
#[derive(Debug, Serialize, Deserialize)]
pub enum Trace {
    Frames(Vec<Frame>),
    /// `file:line`. The program has no file for the virtual GPU's code, so the worker looks it up.
    Place(String),
}

/// Most requests call the plugin function of the same name.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Open {
        device: u32,
        number: i32,
        /// The host's device number.
        host: i32,
    },
    /// Returns the image's handle.
    Load {
        device: u32,
        image: Vec<u8>,
        /// Bound before it is loaded.
        imports: Vec<(CString, usize)>,
    },
    BindImport {
        image: usize,
        name: CString,
        address: usize,
    },
    Find {
        image: usize,
        #[serde(with = "serde_remote::SymbolKindDef")]
        kind: SymbolKind,
        name: CString,
        occurrence: u32,
    },
    Label {
        kernel: usize,
        label: String,
    },
    /// Each pair is a host address and the device's.
    Construct {
        image: usize,
        calls: Vec<(usize, usize)>,
    },
    Finalize(usize),
    Unload(usize),
    Run(KernelLaunch),
    /// Returns the pages that hold the variables of the image at this address.
    Locate(usize),
    /// Moves these pages into the storage file, which must be all zeros at `offset`.
    Share {
        #[serde(with = "SpanDef")]
        pages: Span,
        offset: usize,
    },
    Read(#[serde(with = "SpanDef")] Span),
    Write {
        address: usize,
        bytes: Vec<u8>,
    },
    /// After `Done`, the program sends descriptors. The worker then forks, and the new worker uses them.
    Fork,
    /// Exits normally, which runs the images' finalisers. There is no reply: the stream just closes.
    Exit,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    /// Applied before the request.
    pub changes: Vec<Change>,
    pub request: Request,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Nothing,
    Address(usize),
    Pages(#[serde(with = "SpanDef")] Span),
    Bytes(Vec<u8>),
    Races(Vec<Race>),
    /// The number is a `FaultKind`.
    Failed(u32, String),
}

/// A thread has faulted, and waits.
#[derive(Debug, Serialize, Deserialize)]
pub struct AccessFault {
    pub access: Access,
    /// This thread called the kernel, so it runs the first iterations of a loop.
    pub is_first_thread: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerMessage {
    Done(Outcome),
    Faulted(AccessFault),
    Traced(Trace),
    /// A kernel has failed for this reason, and the worker ends.
    Failed(String),
    /// Device code has called `exit`.
    Exited(i32),
    /// Device code got this fatal signal.
    Killed(i32),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FaultReply {
    /// Asks for the thread's stack trace. Another reply follows.
    Trace,
    /// Apply `now`, retry the faulting instruction, and then apply `afterwards`.
    Resume { now: Vec<Change>, afterwards: Vec<Change> },
}
