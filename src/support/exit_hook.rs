//! Runs a function before `_exit`, which skips exit handlers. The workers of a process pool end that way.

use std::ffi::c_int;
use std::process;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use omptarget_plugin::{imports, modules};

static HOOK: OnceLock<fn()> = OnceLock::new();

/// Covers the calls in the executable, and in the libraries that it is linked with directly.
pub fn install(hook: fn()) {
    if HOOK.set(hook).is_err() {
        return;
    }
    let replacement = exit_at_once as *const () as usize;
    // SAFETY: getauxval has no preconditions.
    let loader = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    let mut modules = modules::loaded();
    // Whatever `dlopen` has added is listed after the loader, and may be unloaded at any time.
    modules.truncate(modules.iter().position(|module| module.base == loader).unwrap_or(0));
    for module in modules.iter().filter(|module| !module.contains(replacement)) {
        for name in [c"_exit", c"_Exit"] {
            // SAFETY: the module stays, and the replacement has the same type. A failure leaves the original.
            let _ = unsafe { imports::redirect(module, name, replacement) };
        }
    }
}

extern "C" fn exit_at_once(status: c_int) -> ! {
    static ENTERED_BY: AtomicU32 = AtomicU32::new(0);
    HOOK.get().inspect(|hook| hook());
    // SAFETY: neither call has preconditions.
    unsafe {
        // If the executable takes the address of `_exit`, our own call leads back here.
        if ENTERED_BY.swap(process::id(), Ordering::Relaxed) == process::id() {
            libc::syscall(libc::SYS_exit_group, status);
        }
        libc::_exit(status)
    }
}
