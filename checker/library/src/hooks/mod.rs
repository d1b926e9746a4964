//! Replaces functions of libc, so that the program behaves the same although its pages are protected.
//!
//! Each replacement has the contract of the original function, and calls it in the end.

mod directives;
mod faults;
mod heap;
mod imports;
mod mpi;
mod process;
mod signals;
mod syscalls;
mod tasks;
mod unwatchable;

use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_trap::Span;
use omptarget_wire::ARENA;

pub use self::process::{activate, note_offload_code};
use crate::analysis;
use crate::model::host;

/// Whether the checker may have protected these bytes. It is fast and takes no lock.
fn may_be_protected(bytes: Span) -> bool {
    ARENA.meets(bytes) || host::may_be_mapped(bytes)
}

/// Hooks the calls of the runtime, of MPI and of libomp in libraries that were loaded since the last time. Returns whether there are any.
pub fn redirect_new_imports() -> bool {
    imports::redirect_in_new_modules(
        [directives::HOOKS, mpi::HOOKS, tasks::HOOKS].into_iter().flatten().copied(),
    )
}

/// Ends any watch on these bytes.
fn forget(bytes: Span) {
    if host::may_be_mapped(bytes)
        && let Some(mut checker) = analysis::lock()
    {
        checker.forget(bytes);
    }
}

/// Looks a function up once, and caches its address in `found`. Returns 0 if there is no such function.
fn look_up(name: &str, found: &AtomicUsize) -> usize {
    if found.load(Ordering::Relaxed) == 0 {
        // SAFETY: the name ends in a zero.
        found
            .store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) } as usize, Ordering::Relaxed);
    }
    found.load(Ordering::Relaxed)
}

/// The original function that the checker replaces, cast to the given type.
///
/// A signal handler cannot call `dlsym`, so the lookup happens no later than when this library is loaded.
macro_rules! next {
    ($name:ident: $signature:ty) => {{
        static FOUND: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        extern "C" fn address() -> usize {
            super::look_up(concat!(stringify!($name), "\0"), &FOUND)
        }
        #[used]
        #[unsafe(link_section = ".init_array")]
        static EARLY: extern "C" fn() -> usize = address;
        std::mem::transmute::<usize, Option<$signature>>(address())
            .expect(concat!("libc has ", stringify!($name)))
    }};
}
use next;

/// Every parameter and result of a wrapped function is passed in one integer register, so one type fits all.
type Word = usize;
type Original = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word) -> Word;

/// Replaces each named function by `wrapper(what, original)`. `what` is computed from the parameters.
macro_rules! wrap {
    ($wrapper:ident($a:ident $b:ident $c:ident $d:ident $e:ident $f:ident):
     $($what:expr => $($name:ident)*;)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($a: Word, $b: Word, $c: Word, $d: Word, $e: Word, $f: Word) -> Word {
            // SAFETY: the original's contract.
            unsafe { $wrapper($what, || next!($name: super::Original)($a, $b, $c, $d, $e, $f)) }
        }
    )*)*};
}
use wrap;
