//! Redirects a loaded library's uses of a symbol that it imports.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, slice};

use libc::{Elf64_Rela, Elf64_Sym};

use crate::modules::{Module, page_size};

// Tags in the dynamic section.
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;

/// Stores `replacement` wherever the loader has put the address of `name`.
///
/// # Safety
/// The module stays loaded, and what is at `replacement` can stand in for the import.
pub unsafe fn redirect(module: &Module, name: &CStr, replacement: usize) -> io::Result<()> {
    // SAFETY: the caller's promise. A relocation's place is a word of the module's data.
    unsafe {
        relocations(module, |it| it == name).into_iter().try_for_each(|(_, relocation)| {
            let value = replacement.wrapping_add_signed(relocation.r_addend as isize);
            store(module, module.base + relocation.r_offset as usize, value)
        })
    }
}

/// Whether the module refers to `name` through the loader.
///
/// # Safety
/// The module stays loaded.
pub unsafe fn has(module: &Module, name: &CStr) -> bool {
    // SAFETY: the caller's promise.
    !unsafe { relocations(module, |it| it == name) }.is_empty()
}

/// All that the module refers to through the loader.
///
/// # Safety
/// The module stays loaded while the names are used.
pub unsafe fn names(module: &Module) -> BTreeSet<&CStr> {
    // SAFETY: the caller's promise.
    unsafe { relocations(module, |_| true) }.into_iter().map(|(name, _)| name).collect()
}

/// # Safety
/// The module stays loaded.
unsafe fn relocations(module: &Module, is_wanted: impl Fn(&CStr) -> bool) -> Vec<(&CStr, Elf64_Rela)> {
    let Some(dynamic) = module.segments(libc::PT_DYNAMIC).next() else { return Vec::new() };
    // SAFETY: the loader has read the same tables.
    unsafe {
        let entries = slice::from_raw_parts(dynamic.start as *const [usize; 2], dynamic.len() / 16);
        let value = |tag| entries.iter().find(|entry| entry[0] == tag).map(|entry| entry[1]);
        // glibc relocates these addresses in place, unless the dynamic section is read-only.
        let address = |tag| value(tag).map(|at| if module.contains(at) { at } else { module.base + at });
        let Some((symbols, names)) = address(DT_SYMTAB).zip(address(DT_STRTAB)) else { return Vec::new() };
        let named = |relocation: &Elf64_Rela| {
            let index = (relocation.r_info >> 32) as usize;
            let offset = || (*(symbols as *const Elf64_Sym).add(index)).st_name as usize;
            (index != 0).then(|| (CStr::from_ptr((names + offset()) as *const c_char), *relocation))
        };
        [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)]
            .into_iter()
            .filter_map(|(table, size)| address(table).zip(value(size)))
            .flat_map(|(table, size)| slice::from_raw_parts(table as _, size / size_of::<Elf64_Rela>()))
            .filter_map(named)
            .filter(|(name, _)| is_wanted(name))
            .collect()
    }
}

/// # Safety
/// `slot` is a word of the module's data that may hold `value`.
unsafe fn store(module: &Module, slot: usize, value: usize) -> io::Result<()> {
    let page_of = |address: usize| address - address % page_size();
    let page = page_of(slot);
    // The loader makes the whole pages of this segment read-only after relocating them.
    let mut relro = module.segments(libc::PT_GNU_RELRO);
    let is_read_only = relro.any(|segment| (page_of(segment.start)..page_of(segment.end)).contains(&page));
    // SAFETY: the caller's promise, and the page stays readable.
    unsafe {
        let protect = |access| match is_read_only && libc::mprotect(page as _, 1, access) != 0 {
            true => Err(io::Error::last_os_error()),
            false => Ok(()),
        };
        protect(libc::PROT_READ | libc::PROT_WRITE)?;
        AtomicUsize::from_ptr(slot as _).store(value, Ordering::Release);
        protect(libc::PROT_READ)
    }
}
