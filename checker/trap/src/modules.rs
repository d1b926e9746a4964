//! Lists the loaded ELF files, and takes stack traces.

use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{env, slice};

use serde::{Deserialize, Serialize};

use crate::Span;

const MAX_FRAMES: usize = 24;

pub struct Module {
    pub file: OsString,
    /// What the loader added to the file's addresses.
    pub base: usize,
    pub extent: Span,
    /// Its variables: writable, and not made read-only after relocation.
    pub data: Span,
}

/// A code address within a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    pub file: OsString,
    pub address: usize,
}

/// The executable comes first. Unlike `dladdr`, this does not wait for a thread that is in `dlopen`.
pub fn modules() -> Vec<Module> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module, and `found` is the vector below.
        let (info, found) = unsafe { (&*info, &mut *found.cast::<Vec<Module>>()) };
        // SAFETY: as above.
        let (name, segments) = unsafe {
            (CStr::from_ptr(info.dlpi_name), slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()))
        };
        let base = info.dlpi_addr as usize;
        let spans = |kind, flags| {
            let chosen = segments.iter().filter(move |at| at.p_type == kind && at.p_flags & flags == flags);
            chosen.map(|at| Span::sized(base + at.p_vaddr as usize, at.p_memsz as usize))
        };
        let extent = spans(libc::PT_LOAD, 0).reduce(Span::hull);
        let writable = spans(libc::PT_LOAD, libc::PF_W).next_back().unwrap_or_default();
        let data = spans(libc::PT_GNU_RELRO, 0).fold(writable, |data, fixed| data.without(fixed)[1]);
        let file = match name.to_bytes() {
            [] => env::current_exe().unwrap_or_default().into(),
            name => OsStr::from_bytes(name).into(),
        };
        found.push(Module { file, base, extent: extent.unwrap_or_default(), data });
        0
    }
    let mut found = Vec::new();
    // SAFETY: `add` takes this vector.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut found).cast()) };
    found
}

pub fn module_at(address: usize) -> Option<Module> {
    modules().into_iter().find(|module| module.extent.contains(address))
}

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(usize, *mut c_void) -> c_int, state: *mut c_void);
    fn _Unwind_GetIP(context: usize) -> usize;
}

/// A stack trace of this thread: the faulting instruction, if any, and then its callers.
pub fn callers(faulting: Option<usize>) -> Vec<Frame> {
    unsafe extern "C" fn visit(context: usize, returns: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its context, and the vector below.
        let (address, returns) = unsafe { (_Unwind_GetIP(context), &mut *returns.cast::<Vec<usize>>()) };
        returns.push(address);
        (returns.len() > 4 * MAX_FRAMES).into()
    }
    let mut returns = Vec::<usize>::new();
    // SAFETY: `visit` takes this vector.
    unsafe { _Unwind_Backtrace(visit, (&raw mut returns).cast()) };
    let skipped = returns.iter().position(|&address| Some(address) == faulting).map_or(0, |index| index + 1);
    let calls = returns[skipped..].iter().map(|address| address.wrapping_sub(1));
    let modules = modules();
    let frame = |address| {
        let module = modules.iter().find(|module| module.extent.contains(address))?;
        let is_own = module.extent.contains(callers as *const () as usize);
        (!is_own).then(|| Frame { file: module.file.clone(), address: address - module.base })
    };
    faulting.into_iter().chain(calls).filter_map(frame).take(MAX_FRAMES).collect()
}
