//! How rewritten code calls the worker.
//!
//! Each use of something that only a GPU has is a *site*. It puts its arguments in an array of words, calls the
//! function in its record, and takes its results from the same array.

use std::ffi::{CStr, c_char};

/// The image's array of records, which ends with one that has no name.
pub const SITES: &CStr = c"virtual.sites";
/// The image's dynamic shared memory. Like the static part it is thread-local, since a thread runs one team.
pub const DYNAMIC_SHARED: &CStr = c"virtual.dynamic_shared";

/// Starts the name of a site that is inline assembly. Its count of outputs, a space and its text follow.
pub const ASSEMBLY: &str = "asm ";
/// Comes before an access with which a thread may be waiting for another.
pub const POLL: &str = "poll";
/// Comes before a fence.
pub const FENCE: &str = "fence";

/// These come before a plain access, for the checker. They take the address and the size.
pub const READ: &str = "read memory";
pub const WRITE: &str = "write memory";
/// It also takes the value, which fits in a word.
pub const WRITE_WORD: &str = "write word";

pub type Words = [u64; 8];
pub type Operation = Box<dyn Fn(&Site, &mut Words) + Send + Sync>;

#[repr(C)]
pub struct Site {
    /// The first two are null until the image is loaded.
    pub run: Option<extern "C" fn(&Site, &mut Words)>,
    pub operation: *const Operation,
    pub name: *const c_char,
    /// `file:line`, or empty.
    place: *const c_char,
}

impl Site {
    pub fn place(&self) -> Option<String> {
        // SAFETY: it is a constant of the image that holds the site.
        Some(unsafe { CStr::from_ptr(self.place) }.to_string_lossy().into_owned())
            .filter(|text| !text.is_empty())
    }
}
