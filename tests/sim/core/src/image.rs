//! What NVIDIA's and AMD's images have in common as ELF files.

use std::collections::BTreeMap;

use goblin::elf::section_header::{SHF_ALLOC, SHT_NOBITS};
use goblin::elf::sym::STT_OBJECT;
use goblin::elf::{Elf, Sym};

pub const MAGIC: &[u8] = b"\x7fELF\x02\x01";
pub const HEADER_BYTES: usize = 64;
/// The type that some releases of ptxas give to variables.
const STT_CUDA_OBJECT: u8 = 13;

/// The little-endian number of `size` bytes at `offset`.
pub fn field(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    Some(bytes.get(offset..offset + size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

pub fn words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect()
}

/// The length of the file with this header. Linkers put one of the two header tables last.
pub fn length(header: &[u8]) -> Option<usize> {
    let end = |start, shape| {
        field(header, start, 8)?.checked_add(field(header, shape, 2)? * field(header, shape + 2, 2)?)
    };
    header.starts_with(MAGIC).then_some(end(32, 54)?.max(end(40, 58)?) as usize)
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// Its place in the symbol table.
    pub index: usize,
    pub size: u64,
    /// Empty if it starts as zeros.
    pub initial: Vec<u8>,
}

/// What a driver has read from an image.
pub struct Image {
    pub kernels: Vec<String>,
    pub variables: BTreeMap<String, Variable>,
}

/// The variables that a driver can look up by name.
pub fn variables(elf: &Elf, bytes: &[u8]) -> BTreeMap<String, Variable> {
    let (symbols, names) =
        if elf.dynsyms.is_empty() { (&elf.syms, &elf.strtab) } else { (&elf.dynsyms, &elf.dynstrtab) };
    let variable = |(index, symbol): (usize, Sym)| {
        let section = elf.section_headers.get(symbol.st_shndx)?;
        let in_global_memory = section.sh_flags & u64::from(SHF_ALLOC) != 0
            && !elf.shdr_strtab.get_at(section.sh_name)?.starts_with(".nv.shared");
        if !in_global_memory || ![STT_OBJECT, STT_CUDA_OBJECT].contains(&symbol.st_type()) {
            return None;
        }
        let initial = if section.sh_type == SHT_NOBITS {
            Vec::new()
        } else {
            let offset = symbol.st_value.checked_sub(section.sh_addr)?.checked_add(section.sh_offset)?;
            bytes.get(offset as usize..)?.get(..symbol.st_size as usize)?.to_vec()
        };
        Some((names.get_at(symbol.st_name)?.to_owned(), Variable { index, size: symbol.st_size, initial }))
    };
    symbols.iter().enumerate().filter_map(variable).collect()
}
