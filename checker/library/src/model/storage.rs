//! The bytes of device memory: a file that the program and the worker both map.
//!
//! Freed pages are reused at once, but at a new device address. The old address stays unmapped.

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

/// Callers hold the checker's lock, and do not keep a slice while its bytes are written.
impl Window {
    /// The address of these bytes in the program.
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
    /// The free slots by capacity. Each has its offset, and how many of its bytes are still backed by memory.
    free: BTreeMap<usize, Vec<(usize, usize)>>,
    cached: usize,
}

/// # Safety
/// Nothing that is replaced is still in use.
unsafe fn map(file: &File, pages: Span, offset: usize, placement: Placement) -> io::Result<usize> {
    let source = Source::Shared { file: file.as_raw_fd(), offset, protection: Protection::ReadWrite };
    // SAFETY: the caller no longer uses what is replaced. Without `MADV_DONTDUMP`, a core dump would read
    // every hole of the file.
    unsafe {
        memory::map(pages, source, placement)
            .inspect(|&start| _ = libc::madvise(start as _, pages.size(), libc::MADV_DONTDUMP))
    }
}

impl Storage {
    pub fn empty_file() -> io::Result<File> {
        // Exceeding the limit would raise a signal instead of returning an error.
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

    /// Also maps the window's pages into the program at their device address.
    ///
    /// # Safety
    /// Nothing else is mapped at that address.
    pub unsafe fn mmap_in_program(&self, window: Window) -> io::Result<()> {
        // SAFETY: the caller guarantees that nothing else is at these addresses.
        unsafe { map(&self.file, window.pages, window.offset, Placement::Replacing) }.map(drop)
    }

    /// Copies a window's bytes to the same place in another file. Holes stay holes.
    pub fn copy(&self, window: Window, other: &File) -> io::Result<()> {
        let mut rest = Span::sized(window.offset, window.pages.size());
        // SAFETY: the descriptor is open. If no data follows, the result is -1, which as a `usize` is past
        // the window.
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

    /// Switches to a copy of the file.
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
