//! Device memory, which here is ordinary memory of the process.

use std::{io, ptr};

use omptarget_plugin::abi::Request;
use omptarget_plugin::{Fault, FaultKind};

/// Blocks of at least this size use `mmap`, so that freeing them returns the memory to the OS.
const MMAP_THRESHOLD: usize = 256 << 10;

pub fn physical_size() -> u64 {
    // SAFETY: sysconf has no preconditions.
    let (pages, page_size) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    pages.max(0) as u64 * page_size.max(0) as u64
}

pub fn allocate(request: Request) -> Result<usize, Box<Fault>> {
    let block = if request.size >= MMAP_THRESHOLD { map_pages(request.size) } else { from_heap(request) };
    block.map_err(|error| Fault::new(FaultKind::OUT_OF_MEMORY, error))
}

fn from_heap(request: Request) -> io::Result<usize> {
    let mut block = ptr::null_mut();
    // SAFETY: `block` can be written, and the alignment is a power of two of at least a word.
    match unsafe { libc::posix_memalign(&mut block, request.alignment.max(size_of::<usize>()), request.size) }
    {
        0 => Ok(block as usize),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

fn map_pages(size: usize) -> io::Result<usize> {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping touches no existing memory.
    let block = unsafe { libc::mmap(ptr::null_mut(), size, protection, flags, -1, 0) };
    if block == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    Ok(block as usize)
}

/// # Safety
/// `address` came from `allocate` with this request, and is no longer used.
pub unsafe fn free(request: Request, address: usize) {
    // SAFETY: the block came from `allocate`, and its size tells which allocator was used.
    unsafe {
        if request.size >= MMAP_THRESHOLD {
            libc::munmap(address as *mut _, request.size);
        } else {
            libc::free(address as *mut _);
        }
    }
}
