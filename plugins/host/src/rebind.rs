//! Edits the dynamic symbols in a device's copy of an image, before the loader sees it.

use omptarget_plugin::elf::Elf;

use crate::{destructors, identity, indirect, openmp};

/// Where the visibility is in an Elf64_Sym. The section and the value follow it.
const VISIBILITY: usize = 5;
const VISIBILITY_BITS: u8 = 3;
const HIDDEN: u8 = 2;
const PROTECTED: u8 = 3;
const ABSOLUTE: u16 = 0xfff1;

/// The function that replaces an imported symbol on `device`, if any.
fn replacement(name: &[u8], device: u32, openmp: Option<openmp::Imports>) -> Option<*const ()> {
    Some(match name {
        // The names with an underscore are Fortran's.
        b"omp_get_device_num" | b"omp_get_device_num_" => identity::get_device_num(device),
        b"omp_is_initial_device" | b"omp_is_initial_device_" => identity::is_initial_device as _,
        b"__cxa_atexit" => destructors::register as _,
        b"__llvm_omp_indirect_call_lookup" => indirect::lookup(device),
        _ => return openmp?.replacement(name),
    })
}

/// Where to write what, so that the import whose record is at `offset` in the file stands for `address`.
///
/// The loader uses the value of a hidden, absolute symbol directly, with no lookup. The other bits beside the
/// visibility are cleared: on POWER they would add the offset of a local entry point.
pub fn binding(offset: usize, address: usize) -> (usize, Vec<u8>) {
    (offset + VISIBILITY, [&[HIDDEN][..], &ABSOLUTE.to_ne_bytes(), &address.to_ne_bytes()].concat())
}

/// Edits `copy`, which starts with the bytes of `elf`.
pub fn rebind(elf: &Elf, copy: &mut [u8], device: u32, openmp: Option<openmp::Imports>) {
    for found in elf.dynamic_symbols() {
        if found.is_defined() {
            // This acts like -Bsymbolic, which some compilers omit. Without it, the loader would prefer the
            // host's variable or function of the same name.
            if found.symbol.st_other & VISIBILITY_BITS == 0 {
                copy[found.offset + VISIBILITY] |= PROTECTED;
            }
        } else if let Some(address) = replacement(found.name.to_bytes(), device, openmp) {
            let (start, bytes) = binding(found.offset, address.addr());
            copy[start..][..bytes.len()].copy_from_slice(&bytes);
        }
    }
}
