//! Hides the floating-point exceptions that libomp and drivers raise as they start.
//!
//! Under LLVM they start before `main`. Here a construct starts them, and Fortran's `stop` reports each flag.

use std::ffi::c_int;

use libloading::os::unix::Library;
use once_cell::race::OnceBox;

use super::loader;
use super::sync::assert_no_lock_held;

/// libm ignores the bits that are no exception.
const ALL: c_int = -1;

/// A `u64` has room for the `fexcept_t` of every architecture.
#[derive(Clone, Copy)]
struct Libm {
    get: unsafe extern "C" fn(*mut u64, c_int) -> c_int,
    set: unsafe extern "C" fn(*const u64, c_int) -> c_int,
}

impl Libm {
    /// `None` in a program without libm, which cannot read the flags either.
    fn find() -> Option<Self> {
        assert_no_lock_held();
        let program = Library::this();
        // SAFETY: these are their types.
        let found = unsafe {
            Self {
                get: *program.get(b"fegetexceptflag\0").ok()?,
                set: *program.get(b"fesetexceptflag\0").ok()?,
            }
        };
        loader::keep_loaded(found.get as usize);
        Some(found)
    }
}

/// Dropping it puts this thread's flags back as they were.
pub struct FloatFlags(Option<(Libm, u64)>);

impl FloatFlags {
    pub fn save() -> Self {
        static LIBM: OnceBox<Option<Libm>> = OnceBox::new();
        Self(LIBM.get_or_init(|| Box::new(Libm::find())).map(|libm| {
            let mut flags = 0;
            // SAFETY: the result can be written.
            unsafe { (libm.get)(&mut flags, ALL) };
            (libm, flags)
        }))
    }
}

impl Drop for FloatFlags {
    fn drop(&mut self) {
        // SAFETY: the flags came from libm.
        self.0.inspect(|(libm, flags)| _ = unsafe { (libm.set)(flags, ALL) });
    }
}
