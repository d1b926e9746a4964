//! Finds the program's own copy of flang's I/O runtime, through which host and device share their units.
//!
//! The program has every entry point that its kernels use, because each region is compiled for the host too. It
//! rarely exports them, so they are found in its symbol table.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use memmap2::Mmap;

use crate::elf::{Elf, NamedSymbol};
use crate::modules::{self, Module};

/// How the name of each entry point starts.
pub const PREFIX: &str = "_FortranAio";

/// The addresses of the entry points, by their names without the prefix.
pub type EntryPoints = BTreeMap<String, usize>;

/// The copy that the host code around `owner` uses, unless its symbols have been stripped.
pub fn find(owner: usize) -> Option<EntryPoints> {
    let modules = modules::loaded();
    let (program, own) = (modules.first()?, modules.iter().find(|module| module.contains(owner)));
    let mut shared =
        modules.iter().filter(|module| module.file_name().as_bytes().starts_with(b"libflang_rt"));
    let defined_in = |module| read(module, |elf| entry_points(module.base, elf.symbols()));
    // What the executable exports takes the place of a library's own copy.
    let exported = || read(program, |elf| entry_points(program.base, elf.dynamic_symbols()));
    let is_library = !program.contains(owner);
    (is_library.then(exported).flatten())
        .or_else(|| defined_in(own?))
        .or_else(|| is_library.then(|| defined_in(program))?)
        .or_else(|| shared.find_map(defined_in))
}

fn read(module: &Module, pick: impl FnOnce(&Elf) -> EntryPoints) -> Option<EntryPoints> {
    // SAFETY: the file of a loaded module is not written to.
    let file = unsafe { Mmap::map(&File::open(&module.path).ok()?) }.ok()?;
    Some(pick(&Elf::parse(&file).ok()?)).filter(|found| !found.is_empty())
}

/// Those that `symbols` define, in a module that is loaded at `base`.
pub fn entry_points<'a>(base: usize, symbols: impl Iterator<Item = NamedSymbol<'a>>) -> EntryPoints {
    let entry_point = |found: NamedSymbol| {
        let name = found.name.to_str().ok()?.strip_prefix(PREFIX)?;
        Some((name.to_owned(), base + found.symbol.st_value as usize))
    };
    symbols.filter(NamedSymbol::is_defined).filter_map(entry_point).collect()
}
