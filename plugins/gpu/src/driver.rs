//! Finds a vendor's driver, and notices when a `fork` has made it useless.

use std::sync::atomic::{AtomicBool, Ordering};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use omptarget_plugin::{Fault, FaultKind, log};

use crate::Result;

/// The one place from which to take all of a driver's functions. It is never unloaded.
///
/// That is the global scope if it has `probe`, so that a driver which is loaded or interposed is the one
/// used. Else it is the first of `files` that opens.
pub fn find(probe: &str, files: &[&str]) -> Result<libloading::Library> {
    let global = Library::this();
    // SAFETY: the symbol is only taken as an address.
    if let Ok(address) = unsafe { global.get::<*const u8>(probe.as_bytes()) } {
        log::debug(&format!("{probe} is in the global scope, at {:?}", *address));
        return Ok(global.into());
    }
    let mut first_error = None;
    for file in files {
        // SAFETY: the file is the vendor's driver, which the program's image is for.
        match unsafe { Library::open(Some(file), RTLD_NOW | RTLD_LOCAL | libc::RTLD_NODELETE) } {
            Ok(library) => return Ok(library.into()),
            Err(error) => first_error = first_error.or(Some(error.to_string())),
        }
    }
    Err(Fault::other(format_args!("there is no driver: {}", first_error.unwrap_or_default())))
}

static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// To be called before a driver starts.
pub(crate) fn watch_for_fork() {
    extern "C" fn in_child() {
        IS_FORKED.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler is a function of a library that is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Comes before any lock or driver call: a child has neither the driver's threads nor their locks' owners.
#[inline]
pub(crate) fn check_not_forked() -> Result<()> {
    if IS_FORKED.load(Ordering::Relaxed) {
        let text = "a GPU cannot be used after fork, since the parent had started its driver; \
                    call exec, or fork before the first use of any device";
        return Err(Fault::new(FaultKind::UNAVAILABLE, text));
    }
    Ok(())
}
