//! Stops watching memory that the program protects itself, or that libc still uses after a call returns.

use omptarget_trap::{Paged, Span};

use super::{Word, forget, next, wrap};
use crate::analysis;
use crate::model::host;

/// The checker will not protect these bytes again until they are freed.
fn stop_watching(bytes: Span, call: impl FnOnce() -> Word) -> Word {
    // If this thread holds the lock, the call is the checker's own.
    if !analysis::is_held() {
        host::memory().mark_unwatchable(bytes);
        forget(bytes.outer_pages());
    }
    call()
}

/// # Safety
/// `request` is null or valid.
unsafe fn aio_buffer(request: Word) -> Span {
    // SAFETY: `request` is null or points to an `aiocb`.
    let request = unsafe { (request as *const libc::aiocb).as_ref() };
    request.map(|request| Span::sized(request.aio_buf as usize, request.aio_nbytes)).unwrap_or_default()
}

wrap! { stop_watching(a b c d e f):
    Span::sized(a, b) => mprotect pkey_mprotect mlock mlock2;
    Span::sized(b, if b == 0 { 0 } else { d }) => setvbuf;
    aio_buffer(a) => aio_read aio_read64 aio_write aio_write64;
}
