//! Hooks functions of libraries that a program may not have, by changing the imports of those that call them.
//!
//! Defining them as for libc would not do. A program could take them for the real ones, and the originals may be in a
//! library that was opened with `RTLD_LOCAL`.

use std::ffi::{CStr, CString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use omptarget_plugin::imports;
use omptarget_plugin::modules::{self, Module};

use super::Word;
use crate::interrupts::Uninterrupted;

/// The parameters of a hooked function. None has more, and each takes one register or one word of the stack.
pub type Parameters = [Word; 12];
pub type Function =
    unsafe extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> Word;

pub struct Hook {
    /// It ends in a zero.
    pub name: &'static str,
    pub replacement: Function,
    /// Each is 0 until the hook is first used. `library` is a handle for `dlsym` that finds the original's neighbours.
    pub original: AtomicUsize,
    pub library: AtomicUsize,
}

impl Hook {
    pub const fn new(name: &'static str, replacement: Function) -> Self {
        Self { name, replacement, original: AtomicUsize::new(0), library: AtomicUsize::new(0) }
    }

    /// # Safety
    /// The original's contract.
    pub unsafe fn call(&self, parameters: Parameters) -> Word {
        // SAFETY: the caller's promise.
        unsafe { call(self.original.load(Ordering::Acquire), &parameters) }
    }

    /// The address of another symbol of the original's library.
    pub fn neighbour(&self, name: &CStr) -> Option<usize> {
        find(self.library.load(Ordering::Acquire) as _, name)
    }
}

/// # Safety
/// The contract of the function at `address`.
pub unsafe fn call(address: usize, given: &[Word]) -> Word {
    let [a, b, c, d, e, f, g, h, i, j, k, l] =
        std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: the caller's promise. A function ignores the parameters after its own.
    unsafe { std::mem::transmute::<usize, Function>(address)(a, b, c, d, e, f, g, h, i, j, k, l) }
}

/// A `&'static Hook` that replaces the named function by `wrapper(hook, parameters)`.
macro_rules! hook {
    ($name:expr, $wrapper:expr) => {{
        use $crate::hooks::Word;
        static HOOK: Hook = Hook::new(concat!($name, "\0"), replacement);
        unsafe extern "C" fn replacement(
            a: Word,
            b: Word,
            c: Word,
            d: Word,
            e: Word,
            f: Word,
            g: Word,
            h: Word,
            i: Word,
            j: Word,
            k: Word,
            l: Word,
        ) -> Word {
            let wrapper: unsafe fn(&'static Hook, Parameters) -> Word = $wrapper;
            // SAFETY: the original's contract.
            unsafe { wrapper(&HOOK, [a, b, c, d, e, f, g, h, i, j, k, l]) }
        }
        &HOOK
    }};
}

/// A `&'static Hook` that calls `before`, and then jumps to the original. It may have any number of parameters.
macro_rules! hook_before {
    ($before:ident: $name:ident) => {{
        use $crate::hooks::Word;
        static HOOK: Hook = Hook::new(concat!(stringify!($name), "\0"), replacement);
        #[unsafe(naked)]
        unsafe extern "C" fn replacement(
            _: Word, _: Word, _: Word, _: Word, _: Word, _: Word, _: Word, _: Word, _: Word, _: Word, _: Word, _: Word,
        ) -> Word {
            std::arch::naked_asm!(
                "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                "call {before}",
                "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                "jmp qword ptr [rip + {hook} + {original}]",
                before = sym $before,
                hook = sym HOOK,
                original = const std::mem::offset_of!(Hook, original),
            )
        }
        &HOOK
    }};
}
pub(super) use {hook, hook_before};

pub(super) fn find(library: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is open, and the name is a C string. The program must not see the error of a failed search.
    unsafe {
        let address = libc::dlsym(library, name.as_ptr()) as usize;
        libc::dlerror();
        (address != 0).then_some(address)
    }
}

/// `None` if it has gone.
fn open(module: &Module) -> Option<*mut c_void> {
    let path = CString::new(module.path.as_os_str().as_bytes()).ok()?;
    let path = if path == c"/proc/self/exe" { std::ptr::null() } else { path.as_ptr() };
    // SAFETY: with RTLD_NOLOAD no code runs.
    unsafe {
        let handle = libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlerror();
        (!handle.is_null()).then_some(handle)
    }
}

/// How many libraries the loader has ever added.
fn load_count() -> u64 {
    unsafe extern "C" fn read(info: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module, and `count` is the number below.
        unsafe { *count.cast() = (*info).dlpi_adds };
        1
    }
    let mut count = 0u64;
    // SAFETY: `read` takes this number.
    unsafe { libc::dl_iterate_phdr(Some(read), (&raw mut count).cast()) };
    count
}

/// Returns false if no library has been loaded since the last call.
pub fn redirect_in_new_modules(hooks: impl Iterator<Item = &'static Hook> + Clone) -> bool {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let (_thread, count) = (Uninterrupted::begin(), load_count());
    if SEEN.swap(count, Ordering::AcqRel) == count {
        return false;
    }
    for module in modules::loaded() {
        let Some(handle) = open(&module) else { continue };
        // SAFETY: the handle keeps the module loaded until it is closed.
        unsafe {
            let imported = imports::names(&module);
            let name_of =
                |hook: &Hook| CStr::from_bytes_with_nul(hook.name.as_bytes()).expect("it ends in a zero");
            for hook in hooks.clone().filter(|hook| imported.contains(name_of(hook))) {
                redirect(&module, handle, name_of(hook), hook);
            }
            libc::dlclose(handle);
        }
    }
    true
}

/// # Safety
/// `handle` keeps the module loaded.
unsafe fn redirect(module: &Module, handle: *mut c_void, name: &CStr, hook: &Hook) -> Option<()> {
    let original =
        find(libc::RTLD_DEFAULT, name).or_else(|| find(handle, name)).filter(|&at| !module.contains(at))?;
    if hook.original.load(Ordering::Acquire) == 0 {
        // The handle is never closed, so the original stays.
        hook.library.store(open(&modules::containing(original)?)? as usize, Ordering::Release);
        hook.original.store(original, Ordering::Release);
    }
    // A second copy of the library is left alone.
    (hook.original.load(Ordering::Acquire) == original).then_some(())?;
    // SAFETY: the replacement has the original's contract.
    unsafe { imports::redirect(module, name, hook.replacement as usize) }.ok()
}
