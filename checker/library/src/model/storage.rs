//! The bytes of device memory: a file that the program and the worker both map.
//!
//! Its pages are used again at once, at a new device address, while the old address stays empty.

use std::collections::BTreeMap;

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::{io, slice};

use omptarget_trap::Span;
use omptarget_trap::memory::{self, Placement, Protection, Source};
use rustix::process::Resource;

use super::memory_file;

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

/// Their callers hold the checker's lock, and keep no slice across a write to its bytes.
impl Window {
    /// Where the program has these bytes.
    pub fn address_of(self, span: Span) -> usize {
        if span.is_empty() {
            return self.view;
        }
        assert!(self.pages.covers(span), "{span} is outside {}", self.pages);
        self.view + span.start - self.pages.start
    }

    pub fn get<'a>(self, span: Span) -> &'a [u8] {
        // SAFETY: the view is never unmapped. If a kernel writes there meanwhile, the program has a race.
        unsafe { slice::from_raw_parts(self.address_of(span) as _, span.size()) }
    }

    pub fn get_mut<'a>(self, span: Span) -> &'a mut [u8] {
        // SAFETY: as for `get`.
        unsafe { slice::from_raw_parts_mut(self.address_of(span) as _, span.size()) }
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

/// # Safety
/// Nothing that is replaced is still in use.
unsafe fn map(file: &File, pages: Span, offset: usize, placement: Placement) -> io::Result<usize> {
    let source = Source::Shared { file: file.as_raw_fd(), offset, protection: Protection::ReadWrite };
    // SAFETY: the caller's promise. A core dump would read every hole.
    unsafe {
        memory::map(pages, source, placement)
            .inspect(|&start| _ = libc::madvise(start as _, pages.size(), libc::MADV_DONTDUMP))
    }
}

impl Storage {
    pub fn empty_file() -> io::Result<File> {
        // Going past the limit would bring a signal, and not an error.
        if rustix::process::getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < SIZE as u64) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = memory_file(c"omptarget-device-memory")?;
        file.set_len(SIZE as u64).map(|()| file)
    }

    pub fn new() -> io::Result<Self> {
        let file = Self::empty_file()?;
        // SAFETY: nothing is replaced.
        let view = unsafe { map(&file, Span::sized(0, SIZE), 0, Placement::Anywhere) }?;
        Ok(Self { file, view, used: 0, free: BTreeMap::new(), cached: 0 })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// Gives the program the window's pages at their device address too.
    ///
    /// # Safety
    /// Nothing else is there.
    pub unsafe fn mmap_in_program(&self, window: Window) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { map(&self.file, window.pages, window.offset, Placement::Replacing) }.map(drop)
    }

    /// Copies a window's bytes to the same place in another file. Holes stay holes.
    pub fn copy(&self, window: Window, other: &File) -> io::Result<()> {
        let mut rest = Span::sized(window.offset, window.pages.size());
        // SAFETY: the descriptor is open. Without any more data the result is -1, and so beyond the window.
        let seek =
            |from: usize, what| unsafe { libc::lseek(self.file.as_raw_fd(), from as _, what) } as usize;
        while let Some(start) = Some(seek(rest.start, libc::SEEK_DATA)).filter(|&start| rest.contains(start))
        {
            let data = Span { start, end: seek(start, libc::SEEK_HOLE) }.clip(rest);
            other.write_all_at(
                window.get(data.moved(window.pages.start.wrapping_sub(window.offset))),
                start as u64,
            )?;
            rest.start = data.end;
        }
        Ok(())
    }

    /// Goes on with a copy of the file.
    pub fn move_to(&mut self, file: File) -> io::Result<()> {
        // SAFETY: the view stays where it is, with the same bytes.
        unsafe { map(&file, Span::sized(self.view, SIZE), 0, Placement::Replacing) }.map(|_| self.file = file)
    }

    pub fn take(&mut self, pages: Span) -> Option<Window> {
        let capacity = pages.size().checked_next_power_of_two()?;
        let (offset, cached) = self.free.get_mut(&capacity).and_then(Vec::pop).or_else(|| {
            let offset = self.used;
            self.used = offset.checked_add(capacity).filter(|&used| used <= SIZE)?;
            Some((offset, 0))
        })?;
        self.cached -= cached;
        self.discard(Span::between(offset + pages.size(), offset + cached));
        if pages.size() > cached && pages.size() <= CACHE {
            // SAFETY: it changes no byte. One call is much cheaper than a fault for each page.
            unsafe { libc::madvise((self.view + offset) as _, pages.size(), libc::MADV_POPULATE_WRITE) };
        }
        Some(Window { pages, offset, view: self.view + offset })
    }

    pub fn clear(&self, window: Window) {
        self.discard(Span::sized(window.offset, window.pages.size()));
    }

    pub fn release(&mut self, window: Window) {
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
