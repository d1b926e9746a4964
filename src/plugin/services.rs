//! What the runtime offers to plugins.

use std::borrow::Cow;
use std::slice;

use omptarget_plugin::abi::{LogLevel, Services};

use crate::observe::{self, report};

pub(super) static SERVICES: Services = Services { size: size_of::<Services>(), log, fatal, write_reports };

/// # Safety
/// There are that many bytes.
unsafe fn read<'t>(text: *const u8, length: usize) -> Cow<'t, str> {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { slice::from_raw_parts(text, length) })
}

unsafe extern "C" fn log(level: LogLevel, text: *const u8, length: usize) {
    // SAFETY: the plugin passes that many bytes.
    let text = unsafe { read(text, length) };
    match level {
        LogLevel::Warning => report::warn(&text),
        LogLevel::Debug => tracing::debug!("{text}"),
    }
}

unsafe extern "C" fn fatal(text: *const u8, length: usize) -> ! {
    observe::finish();
    // SAFETY: the plugin passes that many bytes.
    report::fatal(unsafe { read(text, length) })
}

extern "C" fn write_reports() {
    observe::finish();
}
