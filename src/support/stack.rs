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

#[inline]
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
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, is_interrupted: *mut c_int) -> usize;
}

struct Frame {
    address: usize,
    /// By a signal, whose handler is in the frames that came before.
    is_interrupted: bool,
}

impl Frame {
    fn is_in_runtime(&self) -> bool {
        (&raw const __ehdr_start as usize..&raw const etext as usize).contains(&self.address)
    }
}

/// The innermost frame that `is_wanted`. It takes about a microsecond.
fn find_frame<F: FnMut(&Frame) -> bool>(is_wanted: F) -> Option<Frame> {
    unsafe extern "C" fn visit<F: FnMut(&Frame) -> bool>(frame: *mut c_void, search: *mut c_void) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 4;
        let mut is_interrupted = 0;
        // SAFETY: the unwinder passes its frame, and the search that it was given.
        let (address, (is_wanted, found)) = unsafe {
            (_Unwind_GetIPInfo(frame, &mut is_interrupted), &mut *search.cast::<(F, Option<Frame>)>())
        };
        *found = Some(Frame { address, is_interrupted: is_interrupted != 0 }).filter(is_wanted);
        if found.is_some() { STOP } else { GO_ON }
    }
    let mut search = (is_wanted, None::<Frame>);
    // SAFETY: `search` lives through the call.
    unsafe { _Unwind_Backtrace(visit::<F>, (&raw mut search).cast()) };
    search.1
}

/// Where the call into the runtime will return to, or 0.
pub fn outside_caller() -> usize {
    find_frame(|frame| !frame.is_in_runtime()).map_or(0, |frame| frame.address)
}

pub fn is_in_signal_handler() -> bool {
    find_frame(|frame| frame.is_interrupted).is_some()
}

/// Whether a signal handler is running that may have stopped the runtime halfway. Either it has interrupted a call
/// into the runtime, or it handles a memory fault, which may be in one of a plugin's threads.
pub fn is_handling_signal_in_runtime() -> bool {
    let mut is_in_handler = false;
    let interrupted_call = find_frame(|frame| {
        is_in_handler |= frame.is_interrupted;
        is_in_handler && frame.is_in_runtime()
    });
    interrupted_call.is_some() || is_in_handler && [libc::SIGSEGV, libc::SIGBUS].into_iter().any(is_blocked)
}

/// A signal is blocked while its handler runs.
fn is_blocked(signal: c_int) -> bool {
    let mut blocked = MaybeUninit::uninit();
    // SAFETY: the first call fills in the set, and changes nothing.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), blocked.as_mut_ptr());
        libc::sigismember(blocked.as_ptr(), signal) == 1
    }
}
