//! Questions about the stack: whether it is about to overflow, and who has called the runtime.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

/// Room to report in. The stack's end is not even looked up before this much has been used.
const MARGIN: usize = 64 << 10;

#[derive(Default)]
pub struct StackGauge {
    /// All is well above this address.
    mark: usize,
}

#[inline(always)]
fn stack_pointer() -> usize {
    let local = 0u8;
    &raw const local as usize
}

/// The lowest address of this thread's stack, if libc knows it.
fn stack_end() -> Option<usize> {
    let (mut attributes, mut end, mut size) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once they are filled in.
    unsafe {
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0).then(|| {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut end, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            end as usize
        })
    }
}

impl StackGauge {
    #[inline]
    pub fn here() -> Self {
        Self { mark: stack_pointer().saturating_sub(MARGIN) }
    }

    #[inline]
    pub fn is_nearly_full(&mut self) -> bool {
        stack_pointer() < self.mark && self.is_near_the_end()
    }

    #[cold]
    fn is_near_the_end(&mut self) -> bool {
        // A coroutine's stack is not the thread's, and its end is unknown.
        self.mark = stack_end().filter(|&end| end < stack_pointer()).map_or(0, |end| end + MARGIN);
        stack_pointer() < self.mark
    }
}

unsafe extern "C" {
    /// The linker's names for the start of this library, and for the end of its code.
    static __ehdr_start: u8;
    static etext: u8;

    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut usize) -> c_int,
        found: *mut usize,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

/// Where the call into the runtime will return to, or 0. It takes about a microsecond.
pub fn outside_caller() -> usize {
    unsafe extern "C" fn visit(frame: *mut c_void, found: *mut usize) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 4;
        // SAFETY: the unwinder passes its frame, and the place that it was given.
        unsafe {
            let address = _Unwind_GetIP(frame);
            if (&raw const __ehdr_start as usize..&raw const etext as usize).contains(&address) {
                return GO_ON;
            }
            *found = address;
        }
        STOP
    }
    let mut found = 0;
    // SAFETY: `found` lives through the call.
    unsafe { _Unwind_Backtrace(visit, &mut found) };
    found
}
