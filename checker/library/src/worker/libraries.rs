//! Chooses which of the program's libraries the worker loads. Loading the others would run their constructors
//! a second time.

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use omptarget_plugin::elf::Elf;
use omptarget_trap::modules;

/// Images may use these libraries without listing them as dependencies.
const RUNTIMES: [&str; 11] = [
    "ld-linux",
    "libc.",
    "libm.",
    "libomp.",
    "libiomp5.",
    "libstdc++.",
    "libc++.",
    "libgcc_s.",
    "libatomic.",
    "libflang_rt",
    "libquadmath.",
];

// Tags of a dynamic section's entries, each of which is a tag and a value.
const NEEDED: u64 = 1;
const DEBUG: u64 = 21;
const ENTRY: usize = 16;

pub fn is_runtime(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().as_bytes();
    RUNTIMES.iter().any(|start| name.starts_with(start.as_bytes()))
}

/// An image is linked with all of its program's libraries, such as MPI. The returned copy depends only on
/// those that it imports symbols from, other than the `bound` ones, which other images define.
pub fn without_unused_libraries(image: &[u8], bound: &[(CString, usize)]) -> Vec<u8> {
    let mut copy = image.to_vec();
    let Ok(elf) = Elf::parse(image) else { return copy };
    let (Some(dynamic), Some(names)) = (elf.section(c".dynamic"), elf.section(c".dynstr")) else {
        return copy;
    };
    let others: Vec<_> = modules().into_iter().filter(|module| !is_runtime(module.file.as_ref())).collect();
    let is_unused = |name: &CStr| {
        let mut imports = elf.imports().filter(|import| bound.iter().all(|(name, _)| **name != *import.name));
        // SAFETY: RTLD_NOLOAD runs no code, and the handle is closed once.
        unsafe {
            let library = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let is_others = |address| others.iter().any(|module| module.extent.contains(address as usize));
            let is_unused = !library.is_null()
                && !imports.any(|import| is_others(libc::dlsym(library, import.name.as_ptr())));
            if !library.is_null() {
                libc::dlclose(library);
            }
            libc::dlerror();
            is_unused
        }
    };
    for (index, entry) in elf.contents(dynamic).as_chunks::<ENTRY>().0.iter().enumerate() {
        let [tag, value] = [0, 1].map(|half| u64::from_le_bytes(entry.as_chunks().0[half]));
        let name =
            elf.contents(names).get(value as usize..).and_then(|name| CStr::from_bytes_until_nul(name).ok());
        let name = name.filter(|name| tag == NEEDED && !is_runtime(Path::new(&*name.to_string_lossy())));
        if name.is_some_and(is_unused) {
            // The loader ignores this tag in a library.
            copy[dynamic.sh_offset as usize + index * ENTRY..][..ENTRY / 2]
                .copy_from_slice(&DEBUG.to_le_bytes());
        }
    }
    copy
}
