//! The program sends an [`Command`], and gets [`WorkerMessage`]s until it is done. It answers each touch meanwhile.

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
    /// Shows a part of the storage file.
    Mmap {
        #[serde(with = "SpanDef")]
        pages: Span,
        offset: usize,
        protection: Protection,
    },
    Protect(#[serde(with = "SpanDef")] Span, Protection),
    /// Puts these bytes where there were no pages.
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
}

/// Most are the plugin functions of the same name.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Open {
        device: u32,
        number: i32,
        /// The host's device number.
        host: i32,
    },
    /// Gives the image's handle.
    Load {
        device: u32,
        image: Vec<u8>,
    },
    Find {
        image: usize,
        #[serde(with = "serde_remote::SymbolKindDef")]
        kind: SymbolKind,
        name: CString,
        occurrence: u32,
    },
    /// Each pair is a host address and the device's.
    Construct {
        image: usize,
        calls: Vec<(usize, usize)>,
    },
    Finalize(usize),
    Unload(usize),
    Run(KernelLaunch),
    /// Gives the pages with the variables of the image that holds this address.
    Locate(usize),
    /// Moves these pages into the storage file, which is zero there.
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
    /// Once it is done, descriptors follow. The worker forks, and the new one takes them.
    Fork,
    /// Ends as a program does, with the images' finalisers. The end of the stream is the only report.
    Exit,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    /// They come first.
    pub changes: Vec<Change>,
    pub request: Request,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Nothing,
    Address(usize),
    Pages(#[serde(with = "SpanDef")] Span),
    Bytes(Vec<u8>),
    /// With the number of a `FaultKind`.
    Failed(u32, String),
}

/// A thread has faulted, and waits.
#[derive(Debug, Serialize, Deserialize)]
pub struct AccessFault {
    pub access: Access,
    /// It is the thread that has called the kernel, and so has the first iterations of a loop.
    pub is_first_thread: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerMessage {
    Done(Outcome),
    Faulted(AccessFault),
    Frames(Vec<Frame>),
    /// Device code has called `exit`.
    Exited(i32),
    /// It has got this fatal signal.
    Killed(i32),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FaultReply {
    /// Asks for the thread's frames. Another answer follows.
    Trace,
    /// The thread tries again after the changes `now`. Those for `afterwards` follow that one instruction.
    Resume { now: Vec<Change>, afterwards: Vec<Change> },
}
