//! Calls a function of a twin with any number of words.

use std::mem;

const REGISTER_ARGUMENTS: usize = 6;
/// More than fit in the 32 KiB that CUDA allows.
const STACK_ARGUMENTS: usize = 4096;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// # Safety
/// The function takes only words. It may do anything to this process.
pub unsafe fn call(function: u64, arguments: &[u64]) {
    /// Passed by value, it lies on the stack just as further arguments would. A surplus is harmless.
    #[repr(C)]
    struct Rest([u64; STACK_ARGUMENTS]);
    type Kernel = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, Rest);

    let mut all = [0; REGISTER_ARGUMENTS + STACK_ARGUMENTS];
    all[..arguments.len()].copy_from_slice(arguments);
    let [a, b, c, d, e, f, rest @ ..] = all;
    // SAFETY: the caller's promise, and libc's own stream.
    unsafe {
        mem::transmute::<u64, Kernel>(function)(a, b, c, d, e, f, Rest(rest));
        libc::fflush(stdout);
    }
}
