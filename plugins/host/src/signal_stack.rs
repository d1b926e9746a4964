//! A second stack for each thread that runs device code, so that a stack overflow can still be reported.

use std::ffi::c_void;
use std::{mem, ptr};

use once_cell::race::OnceBox;

/// The program's own handler runs on it too. Pages that are never used cost nothing.
const SIZE: usize = 256 << 10;

/// Does nothing if the thread has one, or if there is no memory.
pub fn provide() {
    // A pthread key frees the stack, because a `thread_local!` destructor would take the loader's lock.
    static KEY: OnceBox<Option<libc::pthread_key_t>> = OnceBox::new();
    // SAFETY: all zeros is a valid `stack_t`. The new mapping belongs to this thread until `free` gets it.
    unsafe {
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            Box::new((libc::pthread_key_create(&mut key, Some(free)) == 0).then_some(key))
        });
        let Some(key) = key.filter(|_| current().ss_flags & libc::SS_DISABLE != 0) else { return };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
        let stack = libc::mmap(ptr::null_mut(), SIZE, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        if stack != libc::MAP_FAILED {
            libc::pthread_setspecific(key, stack);
            libc::sigaltstack(&libc::stack_t { ss_sp: stack, ss_flags: 0, ss_size: SIZE }, ptr::null_mut());
        }
    }
}

fn current() -> libc::stack_t {
    // SAFETY: all zeros is a valid `stack_t`, and the call only fills it in.
    unsafe {
        let mut stack = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack);
        stack
    }
}

unsafe extern "C" fn free(stack: *mut c_void) {
    let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: `provide` mapped the stack. Disabling it fails if a handler is running on it.
    unsafe {
        if current().ss_sp != stack || libc::sigaltstack(&none, ptr::null_mut()) == 0 {
            libc::munmap(stack, SIZE);
        }
    }
}
