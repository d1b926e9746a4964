//! Edits the dynamic symbols in a device's copy of an image, before the loader sees it.

use omptarget_plugin::elf::{Elf, NamedSymbol};

use crate::{destructors, identity};

// Fields of an Elf64_Sym, and their values.
const VISIBILITY: usize = 5;
const SECTION: usize = 6;
const VALUE: usize = 8;
const VISIBILITY_BITS: u8 = 3;
const HIDDEN: u8 = 2;
const PROTECTED: u8 = 3;
const UNDEFINED: usize = 0;
const ABSOLUTE: u16 = 0xfff1;

/// The address of what `device` offers in place of an import.
fn replacement(name: &[u8], device: u32) -> Option<usize> {
    Some(match name {
        b"omp_get_device_num" => identity::get_device_num(device) as *const () as usize,
        b"omp_is_initial_device" => identity::is_initial_device as *const () as usize,
        b"__cxa_atexit" => destructors::register as *const () as usize,
        _ => return None,
    })
}

/// Edits `copy`, which starts with the bytes of `elf`.
pub fn rebind(elf: &Elf, copy: &mut [u8], device: u32) {
    for NamedSymbol { name, symbol, offset } in elf.dynamic_symbols() {
        let record = &mut copy[offset..];
        if symbol.st_shndx != UNDEFINED {
            // As with -Bsymbolic, which some compilers leave out: else the loader would prefer
            // the host's variable or function of the same name.
            if symbol.st_other & VISIBILITY_BITS == 0 {
                record[VISIBILITY] |= PROTECTED;
            }
        } else if let Some(address) = replacement(name.to_bytes(), device) {
            // The loader takes a hidden, absolute symbol at its word and searches for nothing.
            record[VISIBILITY] = symbol.st_other & !VISIBILITY_BITS | HIDDEN;
            record[SECTION..VALUE].copy_from_slice(&ABSOLUTE.to_ne_bytes());
            record[VALUE..VALUE + size_of::<usize>()].copy_from_slice(&address.to_ne_bytes());
        }
    }
}
