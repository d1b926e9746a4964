//! Device memory, which here is ordinary memory of the process. It comes from `malloc`, which Valgrind and ASan
//! watch.

use std::{io, ptr};

use omptarget_plugin::abi::Request;
use omptarget_plugin::{Fault, FaultKind, pages};

/// Freeing a block of at least this size returns its memory to the OS, even where `malloc` would keep it.
const LARGE: usize = 256 << 10;

pub fn allocate(request: Request) -> Result<usize, Box<Fault>> {
    let (mut block, alignment) = (ptr::null_mut(), request.alignment.max(size_of::<usize>()));
    // SAFETY: `block` can be written, and the alignment is a power of two of at least a word.
    match unsafe { libc::posix_memalign(&mut block, alignment, request.size) } {
        0 => Ok(block as usize),
        code => Err(Fault::new(FaultKind::OUT_OF_MEMORY, io::Error::from_raw_os_error(code))),
    }
}

/// # Safety
/// `address` came from `allocate` with this request, and is no longer used.
pub unsafe fn free(request: Request, address: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if request.size >= LARGE {
            pages::discard(address, request.size);
        }
        libc::free(address as *mut _);
    }
}
