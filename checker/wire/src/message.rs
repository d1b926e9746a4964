//! The program sends an [`Order`], and gets [`Report`]s until it is done. It answers each touch meanwhile.

use std::ffi::CString;

use omptarget_plugin::abi::SymbolKind;
use omptarget_plugin::batch::{Convention, Geometry};
use omptarget_trap::memory::Protection;
use omptarget_trap::{Access, Frame, OfSpan, Span};
use serde::{Deserialize, Serialize};

use crate::mirror;

/// A change to the worker's address space.
#[derive(Debug, Serialize, Deserialize)]
pub enum Change {
    /// Shows a part of the storage file.
    Show {
        #[serde(with = "OfSpan")]
        pages: Span,
        offset: usize,
        protection: Protection,
    },
    Protect(#[serde(with = "OfSpan")] Span, Protection),
    /// Puts these bytes where there were no pages.
    Lend {
        address: usize,
        bytes: Vec<u8>,
    },
    Remove(#[serde(with = "OfSpan")] Span),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub device: u32,
    pub handle: usize,
    pub arguments: Vec<usize>,
    #[serde(with = "mirror::OfConvention")]
    pub convention: Convention,
    #[serde(with = "mirror::OfGeometry")]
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
        #[serde(with = "mirror::OfSymbolKind")]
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
    Run(Kernel),
    /// Gives the pages with the variables of the image that holds this address.
    Locate(usize),
    /// Moves these pages into the storage file, which is zero there.
    Share {
        #[serde(with = "OfSpan")]
        pages: Span,
        offset: usize,
    },
    Read(#[serde(with = "OfSpan")] Span),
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
pub struct Order {
    /// They come first.
    pub changes: Vec<Change>,
    pub request: Request,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Nothing,
    Address(usize),
    Pages(#[serde(with = "OfSpan")] Span),
    Bytes(Vec<u8>),
    /// With the number of a `FaultKind`.
    Failed(u32, String),
}

/// A thread has faulted, and waits.
#[derive(Debug, Serialize, Deserialize)]
pub struct Touch {
    pub access: Access,
    /// It is the thread that has called the kernel, and so has the first iterations of a loop.
    pub is_first_thread: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Done(Outcome),
    Touched(Touch),
    Frames(Vec<Frame>),
    /// Device code has called `exit`.
    Exited(i32),
    /// It has got this fatal signal.
    Killed(i32),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    /// Asks for the thread's frames. Another answer follows.
    Trace,
    /// The thread tries again after the changes `now`. Those for `afterwards` follow that one instruction.
    Resume { now: Vec<Change>, afterwards: Vec<Change> },
}
