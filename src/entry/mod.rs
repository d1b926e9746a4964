//! The C edge: every exported symbol. Each decodes its arguments, calls inward, and turns an error
//! into its own convention.
//!
//! All have one safety contract: the arguments are what OpenMP, or the compiler's interface, says.
//! They never call each other, since a program could interpose on any of them.

/// cbindgen:ignore
mod allocators;
/// cbindgen:ignore
mod constructs;
mod describe;
/// cbindgen:ignore
mod device_runtime;
mod devices;
/// cbindgen:ignore
mod interop;
/// cbindgen:ignore
mod legacy;
mod memory;
mod registration;
/// cbindgen:ignore
mod transfers;
/// cbindgen:ignore
mod unsupported;

use std::ffi::c_int;
use std::fmt::Display;

use crate::construct::Error;
use crate::observe::{self, report};

const SUCCESS: c_int = 0;
const FAILURE: c_int = -1;

/// For a construct, which has no way to report failure.
#[inline]
fn or_exit<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| fail(error))
}

/// The profile and the summary still tell what led up to it.
#[cold]
fn fail(error: impl Display) -> ! {
    observe::finish();
    report::fatal(error)
}

/// For a routine: says what went wrong, and leaves the program to deal with the result.
#[inline]
fn or_warn<T>(routine: &str, result: Result<T, Error>) -> Option<T> {
    result.map_err(|error| complain(routine, &error)).ok()
}

#[inline]
fn status(routine: &str, result: Result<(), Error>) -> c_int {
    or_warn(routine, result).map_or(FAILURE, |()| SUCCESS)
}

#[cold]
fn complain(routine: &str, error: &Error) {
    let text = format!("{routine}: {error}");
    if error.is_fatal() {
        fail(text);
    }
    // A loop that probes for a size, say, gets one warning and not one for each number.
    let words: Vec<_> =
        text.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit() || c == ')')).collect();
    report::warning(&words.join(" "), &text);
}
