//! Notices a recursion that is about to overflow the stack.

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
