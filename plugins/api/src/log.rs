//! A plugin's way to the runtime's log.

use once_cell::race::OnceRef;

use crate::abi::{LogLevel, Services};

static SERVICES: OnceRef<'static, Services> = OnceRef::new();

#[doc(hidden)]
pub fn connect(services: &'static Services) {
    // Racing callers all bring the same table.
    let _ = SERVICES.set(services);
}

/// For a plugin that opens another.
pub fn services() -> Option<&'static Services> {
    SERVICES.get()
}

fn log(level: LogLevel, text: &str) {
    if let Some(services) = SERVICES.get() {
        // SAFETY: the runtime reads `text` only during the call.
        unsafe { (services.log)(level, text.as_ptr(), text.len()) }
    }
}

pub fn warning(text: &str) {
    log(LogLevel::Warning, text);
}

pub fn debug(text: &str) {
    log(LogLevel::Debug, text);
}

/// Writes the summary and the profile, before the plugin ends the process.
pub fn write_reports() {
    SERVICES.get().inspect(|services| (services.write_reports)());
}

/// Reports an error that no call can return, and ends the process.
pub fn fatal(text: &str) -> ! {
    let services = SERVICES.get().expect("the runtime has opened the plugin");
    // SAFETY: the runtime reads `text` only during the call.
    unsafe { (services.fatal)(text.as_ptr(), text.len()) }
}
