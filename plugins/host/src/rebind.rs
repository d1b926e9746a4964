//! Edits the dynamic symbols in a device's copy of an image, before the loader sees it.

use omptarget_plugin::elf::{Elf, NamedSymbol};

use crate::{destructors, flang, identity, indirect};

// Fields of an Elf64_Sym, and their values.
const VISIBILITY: usize = 5;
const SECTION: usize = 6;
const VALUE: usize = 8;
const VISIBILITY_BITS: u8 = 3;
const HIDDEN: u8 = 2;
const PROTECTED: u8 = 3;
const UNDEFINED: usize = 0;
const ABSOLUTE: u16 = 0xfff1;

/// The function that replaces an imported symbol on `device`, if any.
fn replacement(name: &[u8], device: u32, flang: Option<&flang::FlangKernels>) -> Option<*const ()> {
    Some(match name {
        // The names with an underscore are Fortran's.
        b"omp_get_device_num" | b"omp_get_device_num_" => identity::get_device_num(device),
        b"omp_is_initial_device" | b"omp_is_initial_device_" => identity::is_initial_device as _,
        b"__cxa_atexit" => destructors::register as _,
        b"__llvm_omp_indirect_call_lookup" => indirect::lookup(device),
        _ => return flang::replacement(name, flang?),
    })
}

/// Edits `copy`, which starts with the bytes of `elf`.
pub fn rebind(elf: &Elf, copy: &mut [u8], device: u32, flang: Option<&flang::FlangKernels>) {
    for NamedSymbol { name, symbol, offset } in elf.dynamic_symbols() {
        let record = &mut copy[offset..];
        if symbol.st_shndx != UNDEFINED {
            // This acts like -Bsymbolic, which some compilers omit. Without it, the loader would prefer the
            // host's variable or function of the same name.
            if symbol.st_other & VISIBILITY_BITS == 0 {
                record[VISIBILITY] |= PROTECTED;
            }
        } else if let Some(address) = replacement(name.to_bytes(), device, flang) {
            // The loader uses the value of a hidden, absolute symbol directly, with no lookup. Clear the
            // byte's other bits: on POWER they would add the offset of libomp's local entry point.
            record[VISIBILITY] = HIDDEN;
            record[SECTION..VALUE].copy_from_slice(&ABSOLUTE.to_ne_bytes());
            record[VALUE..VALUE + size_of::<usize>()].copy_from_slice(&address.addr().to_ne_bytes());
        }
    }
}
