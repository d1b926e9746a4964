//! The executable and the shared libraries of this process. Listing them does not take the loader's main lock.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

use libc::{Elf64_Phdr, dl_phdr_info};

pub struct Module {
    pub path: PathBuf,
    /// What the loader has added to the addresses in the file.
    pub base: usize,
    segments: Vec<Elf64_Phdr>,
}

/// The executable comes first.
pub fn loaded() -> Vec<Module> {
    unsafe extern "C" fn add(info: *mut dl_phdr_info, _: usize, modules: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module that stays during the call, and passes on the list from below.
        unsafe {
            let (info, modules) = (&*info, &mut *modules.cast::<Vec<Module>>());
            let name = OsStr::from_bytes(CStr::from_ptr(info.dlpi_name).to_bytes());
            modules.push(Module {
                path: if modules.is_empty() { "/proc/self/exe".into() } else { name.into() },
                base: info.dlpi_addr as usize,
                segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).to_vec(),
            });
        }
        0
    }
    let mut modules = Vec::<Module>::new();
    // SAFETY: the callback takes this list.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut modules).cast()) };
    modules
}

/// The module that holds `address`.
pub fn containing(address: usize) -> Option<Module> {
    loaded().into_iter().find(|module| module.contains(address))
}

pub fn page_size() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Module {
    pub fn file_name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// The addresses of its segments of one type.
    pub fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.base + segment.p_vaddr as usize;
            start..start + segment.p_memsz as usize
        })
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|segment| segment.contains(&address))
    }
}
