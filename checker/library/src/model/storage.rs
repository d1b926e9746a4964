//! The bytes of device memory: a file that the program and the worker both map.
//!
//! Its pages are used again at once, at a new device address, while the old address stays empty.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::{io, slice};

use omptarget_trap::Span;
use omptarget_trap::memory::{self, Placement, Protection, Source};

const SIZE: usize = 1 << 40;
/// How much freed memory is kept.
const CACHE: usize = 512 << 20;

/// The program's view of some device addresses.
#[derive(Clone, Copy)]
pub struct Window {
    pub pages: Span,
    pub offset: usize,
    view: usize,
}

impl Window {
    pub fn get<'a>(self, span: Span) -> &'a [u8] {
        self.get_mut(span)
    }

    /// The caller keeps no two slices of the same bytes.
    pub fn get_mut<'a>(self, span: Span) -> &'a mut [u8] {
        if span.is_empty() {
            return &mut [];
        }
        assert!(self.pages.includes(span), "{span:x?} is outside {:x?}", self.pages);
        // SAFETY: the view is never unmapped. If a kernel writes there meanwhile, the program has a race.
        unsafe { slice::from_raw_parts_mut((self.view + span.start - self.pages.start) as _, span.size()) }
    }
}

pub struct Storage {
    file: File,
    view: usize,
    used: usize,
    /// By capacity, each free offset and how many bytes there still have memory.
    free: BTreeMap<usize, Vec<(usize, usize)>>,
    cached: usize,
}

/// Moves a descriptor away from the low numbers, which programs expect to get, and `dup2` over.
pub fn out_of_the_way(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    // SAFETY: the descriptor is open, and the copy is new.
    unsafe {
        let copies = [700, 10]
            .into_iter()
            .map(|floor| libc::fcntl(descriptor.as_raw_fd(), libc::F_DUPFD_CLOEXEC, floor));
        copies.filter(|&copy| copy >= 0).map(|copy| OwnedFd::from_raw_fd(copy)).next()
    }
    .ok_or_else(io::Error::last_os_error)
}

pub fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string, and the descriptor is new.
    match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: as above.
        descriptor => out_of_the_way(unsafe { OwnedFd::from_raw_fd(descriptor) }).map(File::from),
    }
}

impl Storage {
    pub fn new() -> io::Result<Self> {
        let file = memory_file(c"omptarget-device-memory")?;
        file.set_len(SIZE as u64)?;
        let source = Source::Shared { file: file.as_raw_fd(), offset: 0, protection: Protection::Open };
        // SAFETY: nothing is replaced. A core dump would read every hole.
        let view = unsafe {
            let view = memory::map(Span::sized(0, SIZE), source, Placement::Anywhere)?;
            libc::madvise(view as _, SIZE, libc::MADV_DONTDUMP);
            view
        };
        Ok(Self { file, view, used: 0, free: BTreeMap::new(), cached: 0 })
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn take(&mut self, pages: Span) -> Option<Window> {
        let capacity = pages.size().checked_next_power_of_two()?;
        let (offset, cached) = self.free.get_mut(&capacity).and_then(Vec::pop).or_else(|| {
            let offset = self.used;
            self.used = offset.checked_add(capacity).filter(|&used| used <= SIZE)?;
            Some((offset, 0))
        })?;
        self.cached -= cached;
        self.discard(Span { start: offset + pages.size(), end: offset + cached });
        if pages.size() > cached && pages.size() <= CACHE {
            // SAFETY: it changes no byte. One call is much cheaper than a fault for each page.
            unsafe { libc::madvise((self.view + offset) as _, pages.size(), libc::MADV_POPULATE_WRITE) };
        }
        Some(Window { pages, offset, view: self.view + offset })
    }

    pub fn clear(&self, window: Window) {
        self.discard(Span::sized(window.offset, window.pages.size()));
    }

    pub fn give_back(&mut self, window: Window) {
        let size = window.pages.size();
        let cached = if self.cached + size <= CACHE { size } else { 0 };
        self.cached += cached;
        self.discard(Span { start: window.offset + cached, end: window.offset + size });
        self.free.entry(size.next_power_of_two()).or_default().push((window.offset, cached));
    }

    fn discard(&self, offsets: Span) {
        if !offsets.is_empty() {
            // SAFETY: no block has these pages.
            unsafe { libc::madvise((self.view + offsets.start) as _, offsets.size(), libc::MADV_REMOVE) };
        }
    }
}
