//! What the runtime tells the checker about the program's directives.
//!
//! The checker is also the plugin, so it sees every allocation, copy and kernel by itself. Both sides
//! come from one build: this is no public interface.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::slice;

/// The checker's library, from the runtime's folder.
pub const LIBRARY: &str = "omptarget/check/libomptarget-check.so";
/// The program that is its device, beside that library.
pub const WORKER: &str = "omptarget-worker";
/// The name of its function of type [`Hear`].
pub const ENTRY_POINT: &CStr = c"omptarget_check_hear";

/// Set by `omptarget run --check` to `PID:FILE`. The process of that id fails if nothing was checked. A process that
/// it has started creates the file to say that something was.
pub const JOB: &str = "LIBOMPTARGET_CHECK_JOB";

pub type Hear = extern "C" fn(notice: &Notice);

/// The number of a directive, or of one of its list items. 0 is unknown.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin(pub u32);

/// A slice with a C layout.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct List<'a, T> {
    start: *const T,
    length: usize,
    items: PhantomData<&'a [T]>,
}

impl<'a, T> List<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Self { start: items.as_ptr(), length: items.len(), items: PhantomData }
    }

    pub fn get(self) -> &'a [T] {
        // SAFETY: it was made from such a slice.
        unsafe { slice::from_raw_parts(self.start, self.length) }
    }
}

/// The kind of a directive.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Region,
    Enter,
    Exit,
    Update,
}

/// What a list item asks for.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `begin` is a value for the kernel, which may be a pointer.
    Value,
    /// It is mapped `to` and not `from`.
    Input,
    /// It spans the mapped members of a structure.
    Structure,
    Other,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub origin: Origin,
    pub role: Role,
    pub begin: usize,
    pub size: usize,
}

/// Why a host variable has a device copy.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A `map` clause. The copy goes with its block.
    Map,
    /// `private` or `firstprivate`. The copy goes with its block.
    Private,
    /// `declare target`. The copy goes with its image.
    Declared,
}

#[repr(C, u32)]
pub enum Notice<'a> {
    /// A library with offload code has been loaded. It may come before `Start`.
    Registered {
        /// The virtual GPU could run it.
        has_gpu_bitcode: bool,
    },
    /// A device is about to be used.
    Start,
    /// Comes before any use of the number. A text is empty, and a line 0, if the compiler has not told.
    Source {
        origin: Origin,
        file: List<'a, u8>,
        line: u32,
        variable: List<'a, u8>,
    },
    /// The program requires `unified_shared_memory`.
    Unified,
    /// This thread starts a directive. A deferred one has `nowait`.
    Begin {
        site: Origin,
        phase: Phase,
        is_deferred: bool,
        items: List<'a, Item>,
    },
    /// The region's maps are made, and its private copies come next.
    Launch,
    Copied {
        cause: Cause,
        origin: Origin,
        host: usize,
        address: usize,
        size: usize,
    },
    End,
}
