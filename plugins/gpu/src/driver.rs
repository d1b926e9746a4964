//! Finds a vendor's driver, and notices when a `fork` has made it useless.

use std::sync::atomic::{AtomicBool, Ordering};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use omptarget_plugin::{Fault, FaultKind, log};

use crate::Result;
use omptarget_plugin::modules::{self, Module};

/// How to find a vendor's driver.
pub struct Names {
    /// A function that it has.
    pub probe: &'static str,
    /// The files to try. The last is the one without a version.
    pub files: [&'static str; 2],
}

/// The one place from which to take all of a driver's functions. It is never unloaded.
///
/// That is the global scope if it has the probe, so that a driver which is loaded or interposed is the one
/// used. Else it is the first of the files that opens.
pub fn find(&Names { probe, files }: &Names) -> Result<libloading::Library> {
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

/// Loads the driver without starting it. `None` if there is none, or another library stands in front of it.
pub(crate) fn load(names: &Names) -> Option<Module> {
    let library = find(names).ok()?;
    // SAFETY: the symbol is only taken as an address.
    let address = *unsafe { library.get::<*const u8>(names.probe.as_bytes()) }.ok()? as usize;
    let driver = modules::containing(address)?;
    if !driver.file_name().as_encoded_bytes().starts_with(names.files[1].as_bytes()) {
        return None;
    }
    // SAFETY: it is loaded, so no code runs. One that came with another library now outlives that library.
    unsafe { Library::open(Some(&driver.path), RTLD_NOW | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) }.ok()?;
    Some(driver)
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

#[inline]
pub(crate) fn is_forked() -> bool {
    IS_FORKED.load(Ordering::Relaxed)
}

/// Comes before any lock or driver call: a child has neither the driver's threads nor their locks' owners.
#[inline]
pub(crate) fn check_not_forked() -> Result<()> {
    if is_forked() {
        let text = "a GPU cannot be used after fork, since the parent had started its driver; \
                    call exec, or fork before the first use of any device";
        return Err(Fault::new(FaultKind::UNAVAILABLE, text));
    }
    Ok(())
}
