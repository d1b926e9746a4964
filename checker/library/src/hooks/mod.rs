//! The functions of libc that the checker replaces, so that protected pages change nothing for the program.
//!
//! All have the contract of their originals, which they end in.

mod faults;
mod heap;
mod process;
mod signals;
mod syscalls;
mod unwatchable;

use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_trap::Span;
use omptarget_wire::ARENA;

pub use self::process::activate;
use crate::analysis;
use crate::model::host;

/// A quick test, with no lock, of whether the checker may have closed these bytes to the program.
fn may_be_protected(bytes: Span) -> bool {
    ARENA.meets(bytes) || host::may_be_mapped(bytes)
}

/// Ends any watch on these bytes.
fn forget(bytes: Span) {
    if host::may_be_mapped(bytes)
        && let Some(mut checker) = analysis::lock()
    {
        checker.forget(bytes);
    }
}

/// Looks a function up, unless that has been done. 0 if there is none.
fn look_up(name: &str, found: &AtomicUsize) -> usize {
    if found.load(Ordering::Relaxed) == 0 {
        // SAFETY: the name ends in a zero.
        found
            .store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) } as usize, Ordering::Relaxed);
    }
    found.load(Ordering::Relaxed)
}

/// The function of this name that the checker hides, as that type.
///
/// It is looked up when the library is loaded at the latest, since a signal handler cannot do that.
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

/// Every parameter and result of a wrapped function travels as one integer register, so one type serves for all.
type Word = usize;
type Original = unsafe extern "C" fn(Word, Word, Word, Word, Word, Word) -> Word;

/// Replaces each named function by `wrapper(what, original)`, where `what` is made of its parameters.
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
