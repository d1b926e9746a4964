//! Links a twin into device memory.
//!
//! `dlopen` would not do: the twin's variables must have device addresses, its constructors must
//! wait for the runtime to launch them, and its need of libomptarget must be ignored.

use goblin::elf::Elf;
use goblin::elf::program_header::{PT_LOAD, PT_TLS};
use goblin::elf::reloc::{R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, R_X86_64_RELATIVE};
use goblin::elf::sym::STB_WEAK;

use super::catalogue::Twin;
use super::executor::{Executor, Fault};
use super::service::device_routine;
use crate::image::words;
use crate::memory::MEMORY;
use crate::report::give_up;

const THUNK_BYTES: u64 = 32;
/// More than there are device routines.
const THUNKS: u64 = 16;

pub struct Loader<'a> {
    elf: Elf<'a>,
    bytes: &'a [u8],
}

/// Functions to call, in order.
#[derive(Default)]
pub struct Lifetime {
    pub constructors: Vec<u64>,
    pub destructors: Vec<u64>,
}

impl<'a> Loader<'a> {
    pub fn new(twin: &'a Twin) -> Self {
        let elf = Elf::parse(&twin.bytes).expect("the catalogue has parsed it");
        if elf.program_headers.iter().any(|segment| segment.p_type == PT_TLS) {
            give_up("a twin has thread-local variables");
        }
        Self { elf, bytes: &twin.bytes }
    }

    /// The room that it needs.
    pub fn size(&self) -> u64 {
        self.thunks_offset() + THUNKS * THUNK_BYTES
    }

    fn thunks_offset(&self) -> u64 {
        let ends = self.elf.program_headers.iter().map(|segment| segment.p_vaddr + segment.p_memsz);
        ends.max().unwrap_or(0).next_multiple_of(THUNK_BYTES)
    }

    /// Loads it into zeroed memory at `base`, with its device routines reading `environment`.
    pub fn load(&self, executor: &Executor, base: u64, environment: u64) -> Result<Lifetime, Fault> {
        for segment in self.elf.program_headers.iter().filter(|segment| segment.p_type == PT_LOAD) {
            MEMORY.write(base + segment.p_vaddr, &self.bytes[segment.file_range()]);
        }
        for library in self.elf.libraries.iter().filter(|name| !name.starts_with("libomptarget")) {
            executor.open(library)?;
        }
        let symbols = self.bind(executor, base, environment)?;
        for relocation in self.elf.dynrelas.iter().chain(&self.elf.pltrelocs) {
            let target = match relocation.r_type {
                R_X86_64_RELATIVE => base,
                R_X86_64_64 | R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT => symbols[relocation.r_sym],
                other => give_up(format!("a twin has a relocation of type {other}")),
            };
            let value = target.wrapping_add_signed(relocation.r_addend.unwrap_or(0));
            MEMORY.write(base + relocation.r_offset, &value.to_le_bytes());
        }

        let Some(dynamic) = &self.elf.dynamic else { return Ok(Lifetime::default()) };
        let array = |tag, size: usize| {
            let entry = dynamic.dyns.iter().find(|entry| entry.d_tag == tag);
            entry.map_or_else(Vec::new, |entry| words(&MEMORY.read(base + entry.d_val, size as u64)))
        };
        let constructors = array(goblin::elf::dynamic::DT_INIT_ARRAY, dynamic.info.init_arraysz);
        let mut destructors = array(goblin::elf::dynamic::DT_FINI_ARRAY, dynamic.info.fini_arraysz);
        destructors.reverse();
        Ok(Lifetime { constructors, destructors })
    }

    /// The address of each dynamic symbol.
    fn bind(&self, executor: &Executor, base: u64, environment: u64) -> Result<Vec<u64>, Fault> {
        let name = |offset| self.elf.dynstrtab.get_at(offset).unwrap_or_default();
        let names = self.elf.dynsyms.iter().map(|symbol| name(symbol.st_name).to_owned()).collect();
        let mut addresses = executor.resolve(names)?;
        let mut next_thunk = base + self.thunks_offset();
        for (symbol, address) in self.elf.dynsyms.iter().zip(&mut addresses).skip(1) {
            let name = name(symbol.st_name);
            if symbol.st_shndx != 0 {
                *address = base + symbol.st_value;
            } else if device_routine(name).is_some() {
                MEMORY.write(next_thunk, &thunk(*address, environment));
                *address = next_thunk;
                next_thunk += THUNK_BYTES;
            } else if *address == 0 && symbol.st_bind() != STB_WEAK {
                give_up(format!("a twin needs {name}, which none of its libraries has"));
            }
        }
        Ok(addresses)
    }
}

/// `mov rsi, environment; mov rax, routine; jmp rax`
fn thunk(routine: u64, environment: u64) -> Vec<u8> {
    [&[0x48, 0xbe][..], &environment.to_le_bytes(), &[0x48, 0xb8], &routine.to_le_bytes(), &[0xff, 0xe0]]
        .concat()
}
