//! Short strings that cross the plugin boundary with no owner to free them.

use std::borrow::Cow;
use std::ffi::CStr;
use std::fmt;

/// The room in a `Text`, with its terminator.
pub const TEXT_SIZE: usize = 512;

/// A NUL-terminated string in place.
#[repr(C)]
#[derive(Clone)]
pub struct Text {
    bytes: [u8; TEXT_SIZE],
}

impl Text {
    /// Cuts `text` short if it does not fit.
    pub fn new(text: &str) -> Self {
        let length = text.len().min(TEXT_SIZE - 1);
        let mut bytes = [0; TEXT_SIZE];
        bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
        Self { bytes }
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or(c"(unterminated text)")
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.as_c_str().to_string_lossy()
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::new("")
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.as_str())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.as_str())
    }
}
