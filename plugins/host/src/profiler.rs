//! Lets profilers name the functions in a region.
//!
//! perf reads symbols after the run, from the file that a page was mapped from. A memory file is gone by
//! then, so under a profiler the image's code is mapped again from a copy on disk.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::{env, io, process};

use omptarget_plugin::elf::Elf;
use omptarget_plugin::{log, modules};

/// An image's code, in a file that outlives the process.
pub struct PersistentCode {
    file: File,
    offset: usize,
    address: usize,
    size: usize,
}

fn folder() -> Option<PathBuf> {
    let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    // perf sets `PERF_BUILDID_DIR` for the programs that it starts, and keeps its own copies of binaries
    // there.
    path("LIBOMPTARGET_IMAGE_DIR").or_else(|| Some(path("PERF_BUILDID_DIR")?.join("omptarget")))
}

/// Opens the copy of `image` in `folder`, writing it unless an earlier run did.
fn keep(folder: &Path, image: &[u8]) -> io::Result<File> {
    let mut hasher = DefaultHasher::new();
    image.hash(&mut hasher);
    let path = folder.join(format!("image-{:016x}.so", hasher.finish()));
    if !fs::read(&path).is_ok_and(|kept| kept == image) {
        // Write under another name and rename, because another process may be running from the file.
        let unfinished = path.with_extension(process::id().to_string());
        fs::create_dir_all(folder)?;
        fs::write(&unfinished, image)?;
        fs::rename(&unfinished, &path)?;
    }
    File::open(path)
}

impl PersistentCode {
    /// `None` unless the program runs under a profiler.
    pub fn prepare(elf: &Elf, image: &[u8]) -> Option<Self> {
        let folder = folder()?;
        let code =
            elf.segments.iter().find(|segment| segment.p_type == libc::PT_LOAD && segment.is_executable())?;
        let page = modules::page_size();
        let (mut offset, end) = (code.p_offset as usize / page * page, code.file_range().end);
        // Some linkers put the symbols, which `rebind` has edited, in front of the code.
        let symbols = elf.section(c".dynsym")?;
        if (code.vm_range()).contains(&(symbols.sh_addr as usize)) {
            offset = ((symbols.sh_offset + symbols.sh_size) as usize).next_multiple_of(page);
        }
        let size = end.checked_sub(offset).filter(|&size| size > 0)?;
        let address = (code.p_vaddr.wrapping_sub(code.p_offset) as usize).wrapping_add(offset);
        let warn =
            |error: &_| log::warning(&format!("cannot keep an image in {}: {error}", folder.display()));
        Some(Self { file: keep(&folder, image).inspect_err(warn).ok()?, offset, address, size })
    }

    /// # Safety
    /// The image is loaded at `base`.
    pub unsafe fn map_over(&self, base: usize) {
        let (protection, flags) = (libc::PROT_READ | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_FIXED);
        let (at, file) = ((base + self.address) as *mut _, self.file.as_raw_fd());
        // SAFETY: the new pages hold the same code as those that they replace.
        if unsafe { libc::mmap(at, self.size, protection, flags, file, self.offset as _) } == libc::MAP_FAILED
        {
            log::warning(&format!(
                "profilers will not see a region's symbols: {}",
                io::Error::last_os_error()
            ));
        }
    }
}
