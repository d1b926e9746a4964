//! Questions to the dynamic loader. Each takes its lock, so none may be asked under one of ours.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

use super::sync::assert_no_lock_held;

/// What the loader knows about an address. Its strings live while that module is loaded.
fn describe(address: usize) -> Option<libc::Dl_info> {
    assert_no_lock_held();
    let mut info = MaybeUninit::uninit();
    // SAFETY: dladdr takes any address, and fills in `info` when it succeeds.
    unsafe { (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}

/// Where the executable or shared library that holds `address` starts.
pub fn module_of(address: usize) -> Option<usize> {
    describe(address).map(|info| info.dli_fbase as usize)
}

/// The file of the module that holds `address`, as the loader was given it. The module must stay meanwhile.
pub fn file_of(address: usize) -> Option<PathBuf> {
    // SAFETY: the module is loaded, so its name is a live C string.
    let name = unsafe { CStr::from_ptr(describe(address)?.dli_fname) };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Where the code of the module at `module` finds a symbol: in the global scope, or else in its dependencies.
/// Pass no module while `is_in_loader`.
pub fn resolve(module: Option<usize>, name: &CStr) -> Option<usize> {
    assert_no_lock_held();
    // SAFETY: the names are live C strings, RTLD_NOLOAD runs no code, and the handle is closed once.
    unsafe {
        let find_in = |file| {
            let handle = ptr::NonNull::new(libc::dlopen(file, libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
            let address = libc::dlsym(handle.as_ptr(), name.as_ptr());
            libc::dlclose(handle.as_ptr());
            Some(address as usize).filter(|&address| address != 0)
        };
        // Unlike RTLD_DEFAULT, the program's handle does not keep the library that has the symbol loaded.
        let found = find_in(ptr::null()).or_else(|| find_in(describe(module?)?.dli_fname));
        libc::dlerror();
        found
    }
}

fn reopen(address: usize, flags: c_int) -> bool {
    let Some(info) = describe(address) else { return false };
    // SAFETY: the name is a live C string, and RTLD_NOLOAD runs no code. The handle is never closed.
    // An executable cannot be opened by name, but needs neither flag; its error is cleared.
    unsafe {
        if libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | flags).is_null() {
            libc::dlerror();
        }
    }
    true
}

/// Makes the module that holds `address` stay for good. False if no module does.
pub fn keep_loaded(address: usize) -> bool {
    reopen(address, libc::RTLD_NODELETE)
}

/// Puts the runtime in the global scope, where a libomp that was loaded earlier looks for it.
pub fn publish_self() {
    reopen(publish_self as *const () as usize, libc::RTLD_GLOBAL);
}

/// What the loader knows about each caller, innermost first, as far as the stack can be unwound.
fn callers() -> impl Iterator<Item = libc::Dl_info> {
    let mut frames = [ptr::null_mut(); 64];
    // SAFETY: the buffer has that many slots.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int) };
    // A call that never returns can be a function's last instruction, so look just before the return.
    frames
        .into_iter()
        .take(depth.max(0) as usize)
        .filter_map(|frame| describe((frame as usize).wrapping_sub(1)))
}

fn is_one_of(caller: &libc::Dl_info, names: &[&CStr]) -> bool {
    // SAFETY: the function is running, so its module and its name are there.
    !caller.dli_sname.is_null() && names.contains(&unsafe { CStr::from_ptr(caller.dli_sname) })
}

fn loader_module() -> usize {
    // SAFETY: getauxval has no preconditions.
    unsafe { libc::getauxval(libc::AT_BASE) as usize }
}

/// Whether this thread is running the constructors of a library that the program was linked with.
/// Such a library stays until the process ends.
pub fn is_starting() -> bool {
    let mut outermost = None;
    for caller in callers() {
        if is_one_of(&caller, &[c"dlopen", c"dlmopen"]) {
            return false;
        }
        outermost = Some(caller.dli_fbase as usize);
    }
    outermost == Some(loader_module())
}

/// Whether this thread is running the handlers of `exit`, and not those of a `dlclose` within them.
///
/// Both call a library's handlers in the same way and before any of ours, so only the stack can tell.
pub fn is_exiting() -> bool {
    callers()
        .find(|caller| is_one_of(caller, &[c"exit", c"dlclose"]))
        .is_some_and(|caller| is_one_of(&caller, &[c"exit"]))
}

/// Whether the loader has called this thread, to run a library's constructors or destructors. After those
/// destructors have begun, reopening a library would run its constructors again.
pub fn is_in_loader() -> bool {
    callers()
        .take_while(|caller| !is_one_of(caller, &[c"exit"]))
        .any(|caller| caller.dli_fbase as usize == loader_module())
}
