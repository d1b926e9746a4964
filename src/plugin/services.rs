//! What the runtime offers to plugins.

use std::borrow::Cow;
use std::{mem, slice};

use omptarget_plugin::abi::{ABI_VERSION, LogLevel, Services};

use crate::observe::{self, report};

type Log<Level> = unsafe extern "C" fn(Level, *const u8, usize);

pub(super) static SERVICES: Services = Services {
    size: size_of::<Services>(),
    // SAFETY: `LogLevel` is passed as a `u32`.
    log: unsafe { mem::transmute::<Log<u32>, Log<LogLevel>>(log) },
    fatal,
    write_reports,
    version: ABI_VERSION,
};

/// # Safety
/// There are that many bytes.
unsafe fn read<'t>(text: *const u8, length: usize) -> Cow<'t, str> {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { slice::from_raw_parts(text, length) })
}

/// A level that this revision does not know counts as `Debug`.
unsafe extern "C" fn log(level: u32, text: *const u8, length: usize) {
    // SAFETY: the plugin passes that many bytes.
    let text = unsafe { read(text, length) };
    if level == LogLevel::Warning as u32 { report::warn(&text) } else { tracing::debug!("{text}") }
}

unsafe extern "C" fn fatal(text: *const u8, length: usize) -> ! {
    observe::finish();
    // SAFETY: the plugin passes that many bytes.
    report::fatal(unsafe { read(text, length) })
}

extern "C" fn write_reports() {
    observe::finish();
}
