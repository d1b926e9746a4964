//! Keeps a driver usable until the program's static destructors and exit handlers have run.
//!
//! Exit handlers run in the reverse of the order in which they were set. `cuInit` sets one that shuts the driver
//! down, and it is called at the first construct, after the program has constructed its static objects:
//!
//! ```cpp
//! static struct Saver { ~Saver() {
//! #pragma omp target exit data map(from: values)   // would find the driver gone
//! } } saver;
//! ```
//!
//! LLVM avoids this by starting the driver before `main`. That would break a program that forks or chooses its
//! GPU first. So the driver is only loaded then, and the handlers that it sets later are held back, to run
//! where they would have if it had started at that moment.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::{io, ptr};

use omptarget_plugin::imports;
use omptarget_plugin::modules::Module;

use crate::{driver, lock};

type Handler = unsafe extern "C" fn(usize);

unsafe extern "C" {
    fn __cxa_atexit(handler: Handler, argument: usize, module: *const c_void) -> c_int;
    fn __cxa_finalize(module: *const c_void);
}

/// The handlers with their arguments, in the order in which they were set.
static HELD: Mutex<Vec<(Handler, usize)>> = Mutex::new(Vec::new());
static IS_HOLDING: AtomicBool = AtomicBool::new(false);
/// The driver's file, and what to call before the driver stops.
static DRIVER: OnceLock<(PathBuf, extern "C" fn())> = OnceLock::new();

fn are_held() -> bool {
    IS_HOLDING.load(Ordering::Acquire)
}

pub fn are_held_for(driver: &Module) -> bool {
    are_held() && DRIVER.get().is_some_and(|(path, _)| *path == driver.path)
}

/// # Safety
/// `driver` is never unloaded.
pub unsafe fn hold_those_of(driver: Module, before_stop: extern "C" fn()) -> io::Result<()> {
    DRIVER.get_or_init(|| (driver.path.clone(), before_stop));
    // SAFETY: the caller's promise. The replacements have the types of the functions that they replace.
    unsafe {
        __cxa_atexit(run_held, 0, ptr::null());
        imports::redirect(&driver, c"__cxa_finalize", finalize as *const () as usize)?;
        imports::redirect(&driver, c"__cxa_atexit", hold as *const () as usize)?;
    }
    IS_HOLDING.store(true, Ordering::Release);
    Ok(())
}

/// The driver's `__cxa_atexit`.
unsafe extern "C" fn hold(handler: Handler, argument: usize, module: *const c_void) -> c_int {
    if !are_held() {
        // SAFETY: the driver's own call.
        return unsafe { __cxa_atexit(handler, argument, module) };
    }
    lock(&HELD).push((handler, argument));
    0
}

/// The driver's `__cxa_finalize`. It comes before `run_held` if the image is in a library that is linked after the
/// driver, as with `-lcuda -lfoo`.
unsafe extern "C" fn finalize(module: *const c_void) {
    DRIVER.get().inspect(|(_, before_stop)| before_stop());
    // SAFETY: the process is ending, and this is the driver's own call.
    unsafe {
        run_held(0);
        __cxa_finalize(module);
    }
}

/// # Safety
/// The process is ending.
unsafe extern "C" fn run_held(_: usize) {
    IS_HOLDING.store(false, Ordering::Release);
    // In a forked child, the lock may belong to a thread that is gone.
    if driver::is_forked() && HELD.try_lock().is_err() {
        return;
    }
    let latest = || lock(&HELD).pop();
    while let Some((handler, argument)) = latest() {
        // SAFETY: the driver asked for this call.
        unsafe { handler(argument) };
    }
}
