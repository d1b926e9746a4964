//! An error, ready for the user to read.

use std::fmt;

/// Boxed, so that the `Result`s of the fast path fit in registers.
#[derive(Debug)]
pub struct Error(Box<Inner>);

#[derive(Debug)]
struct Inner {
    text: String,
    is_fatal: bool,
}

impl Error {
    /// A routine reports this by its result. A construct has no result, so there it ends the program.
    #[cold]
    pub fn new(text: impl fmt::Display) -> Self {
        Self(Box::new(Inner { text: text.to_string(), is_fatal: false }))
    }

    /// Makes it end the program in a routine too.
    pub(super) fn fatal_if(mut self, is_fatal: bool) -> Self {
        self.0.is_fatal |= is_fatal;
        self
    }

    pub fn is_fatal(&self) -> bool {
        self.0.is_fatal
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}
