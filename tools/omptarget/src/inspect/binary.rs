//! An executable or shared library as the loader would lay it out, without loading it.

use std::collections::HashMap;
use std::ffi::CStr;

use anyhow::{Context, Result, bail, ensure};
use goblin::elf::header::{ET_DYN, ET_EXEC, ET_REL};
use goblin::elf::program_header::{PT_DYNAMIC, PT_LOAD};
use goblin::elf::{Elf, Reloc};
use goblin::options::ParseOptions;
use omptarget_plugin::elf::{self, Machine};

pub const WORD: u64 = 8;
/// Where symbols of other libraries are taken to be, each at an address of its own.
const IMPORTS: u64 = 1 << 60;

pub struct Binary<'a> {
    pub bytes: &'a [u8],
    pub machine: Machine,
    elf: Elf<'a>,
    /// The words that the loader would write, by address.
    relocated: HashMap<u64, u64>,
}

impl<'a> Binary<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        ensure!(!bytes.is_empty(), "it is empty");
        ensure!(
            !bytes.starts_with(b"#!"),
            "it is a script, not an ELF file; inspect the program that it runs"
        );
        ensure!(!bytes.starts_with(b"!<arch>"), "it is an archive; device images are made only by linking");
        let checked = match elf::Elf::parse(bytes) {
            Err(elf::Error::Bitcode) => bail!("it is LLVM bitcode; device images are made only by linking"),
            checked => checked?,
        };
        match checked.header.e_type {
            ET_EXEC | ET_DYN => {}
            ET_REL => bail!("it is an object file; device images are made only by linking"),
            _ => bail!("it is neither an executable nor a shared library"),
        }
        let is_hollow = checked.segments.iter().any(|at| at.p_type == PT_DYNAMIC && at.p_filesz == 0);
        ensure!(!is_hollow, "it holds only debugging information");
        // Strictly, a symbol's name must be UTF-8, and the name of a source file need not be.
        let elf = Elf::parse_with_opts(bytes, &ParseOptions::permissive()).context("it is damaged")?;
        ensure!(elf.little_endian, "it is big-endian");
        let relocated = relocations(&elf).filter_map(|at| Some((at.r_offset, value(&elf, &at)?))).collect();
        Ok(Self { bytes, machine: checked.machine(), elf, relocated })
    }

    /// What the file has for each segment, and its address.
    pub fn segments(&self) -> impl Iterator<Item = (u64, &'a [u8])> {
        let loaded = self.elf.program_headers.iter().filter(|segment| segment.p_type == PT_LOAD);
        loaded.filter_map(|segment| Some((segment.p_vaddr, self.bytes.get(segment.file_range())?)))
    }

    /// From an address to the end of its segment.
    pub fn rest_at(&self, address: u64) -> Option<&'a [u8]> {
        let mut tails =
            self.segments().filter_map(|(start, bytes)| bytes.get(address.checked_sub(start)? as usize..));
        tails.find(|tail| !tail.is_empty())
    }

    pub fn between(&self, start: u64, end: u64) -> Option<&'a [u8]> {
        self.rest_at(start)?.get(..end.checked_sub(start)? as usize)
    }

    pub fn string(&self, address: u64) -> Option<&'a CStr> {
        CStr::from_bytes_until_nul(self.rest_at(address)?).ok()
    }

    /// A word after relocation.
    pub fn word(&self, address: u64) -> Option<u64> {
        let in_file = u64::from_le_bytes(*self.rest_at(address)?.first_chunk()?);
        Some(self.relocated.get(&address).copied().unwrap_or(in_file))
    }

    /// The words from `start` to `end`, after relocation.
    pub fn words(&self, start: u64, end: u64) -> Option<Vec<u64>> {
        (start..end).step_by(WORD as usize).map(|address| self.word(address)).collect()
    }

    pub fn needed(&self) -> &[&'a str] {
        &self.elf.libraries
    }

    /// What a pointer to a symbol of another library holds, if the file has any use for it.
    pub fn import(&self, name: &str) -> Option<u64> {
        let is_it = |symbol: goblin::elf::Sym| {
            symbol.st_shndx == 0 && self.elf.dynstrtab.get_at(symbol.st_name) == Some(name)
        };
        self.elf.dynsyms.iter().position(is_it).map(import_address)
    }

    /// The functions of `.init_array`.
    pub fn constructors(&self) -> Vec<u64> {
        let listed = || {
            let tag = |tag| Some(self.elf.dynamic.as_ref()?.dyns.iter().find(|at| at.d_tag == tag)?.d_val);
            let start = tag(goblin::elf::dynamic::DT_INIT_ARRAY)?;
            self.words(start, start.checked_add(tag(goblin::elf::dynamic::DT_INIT_ARRAYSZ)?)?)
        };
        listed().unwrap_or_default()
    }
}

fn relocations(elf: &Elf) -> impl Iterator<Item = Reloc> {
    elf.dynrelas.iter().chain(elf.pltrelocs.iter())
}

/// Every relocation that can fill a pointer, on any machine, gives a symbol plus an addend.
fn value(elf: &Elf, relocation: &Reloc) -> Option<u64> {
    let symbol = match relocation.r_sym {
        0 => 0,
        index => match elf.dynsyms.get(index)? {
            symbol if symbol.st_shndx == 0 => import_address(index),
            symbol => symbol.st_value,
        },
    };
    Some(symbol.wrapping_add_signed(relocation.r_addend?))
}

fn import_address(index: usize) -> u64 {
    IMPORTS | (index as u64) << 32
}
