//! A checked view of a device image.

use std::ffi::CStr;
use std::fmt;
use std::ops::Range;

use goblin::container::{Container, Ctx};
use goblin::elf::section_header::{SHN_UNDEF, SHT_DYNSYM, SHT_NOBITS, SHT_RELA, SHT_SYMTAB};
use goblin::elf::sym::STB_LOCAL;
use goblin::elf::sym::sym64::SIZEOF_SYM;
pub use goblin::elf::{Header, ProgramHeader, SectionHeader, Sym};
use goblin::elf::{RelocSection, Symtab, header};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is LLVM bitcode, and not machine code")]
    Bitcode,
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it is not a 64-bit ELF file")]
    Not64Bit,
    #[error("it has ELF version {0}, and only 1 is known")]
    Version(u32),
    #[error("it is truncated or damaged: {part} does not fit in its {size} bytes")]
    Truncated { part: &'static str, size: usize },
}

#[cfg(not(all(
    any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "powerpc64"),
    target_endian = "little"
)))]
compile_error!("omptarget runs on x86_64, AArch64 and ppc64le");

/// An ELF machine type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine(pub u16);

impl Machine {
    pub const X86_64: Self = Self(header::EM_X86_64);
    pub const AARCH64: Self = Self(header::EM_AARCH64);
    pub const PPC64: Self = Self(header::EM_PPC64);
    pub const CUDA: Self = Self(header::EM_CUDA);
    pub const AMDGPU: Self = Self(header::EM_AMDGPU);

    /// The CPU that this code runs on.
    #[cfg(target_arch = "x86_64")]
    pub const HOST: Self = Self::X86_64;
    #[cfg(target_arch = "aarch64")]
    pub const HOST: Self = Self::AARCH64;
    #[cfg(target_arch = "powerpc64")]
    pub const HOST: Self = Self::PPC64;
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            header::EM_X86_64 => f.write_str("x86_64"),
            header::EM_AARCH64 => f.write_str("aarch64"),
            header::EM_PPC64 => f.write_str("ppc64"),
            header::EM_CUDA => f.write_str("NVIDIA GPUs"),
            header::EM_AMDGPU => f.write_str("AMD GPUs"),
            other => write!(f, "ELF machine type {other}"),
        }
    }
}

/// A 64-bit ELF file whose segments and sections all lie within it.
pub struct Elf<'a> {
    bytes: &'a [u8],
    context: Ctx,
    pub header: Header,
    pub segments: Vec<ProgramHeader>,
    pub sections: Vec<SectionHeader>,
}

/// An entry of a symbol table.
pub struct NamedSymbol<'a> {
    pub name: &'a CStr,
    pub symbol: Sym,
    /// Where the entry is in the file.
    pub offset: usize,
}

impl NamedSymbol<'_> {
    pub fn is_defined(&self) -> bool {
        self.symbol.st_shndx != SHN_UNDEF as usize
    }

    pub fn is_thread_local(&self) -> bool {
        self.symbol.st_type() == goblin::elf::sym::STT_TLS
    }

    pub fn is_local_function(&self) -> bool {
        self.symbol.st_bind() == STB_LOCAL && self.symbol.is_function() && self.is_defined()
    }

    pub fn is_weak(&self) -> bool {
        self.symbol.st_bind() == goblin::elf::sym::STB_WEAK
    }
}

fn file_range(offset: u64, size: u64) -> Option<Range<usize>> {
    Some(offset.try_into().ok()?..offset.checked_add(size)?.try_into().ok()?)
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let truncated = |part| Error::Truncated { part, size: bytes.len() };
        match bytes.first_chunk::<4>() {
            None => return Err(truncated("the header")),
            Some(b"BC\xc0\xde" | b"\xde\xc0\x17\x0b") => return Err(Error::Bitcode),
            Some(magic) if magic != header::ELFMAG => return Err(Error::NotElf),
            Some(_) => {}
        }
        let header = goblin::elf::Elf::parse_header(bytes).map_err(|_| truncated("the header"))?;
        let (Ok(Container::Big), Ok(endianness)) = (header.container(), header.endianness()) else {
            return Err(Error::Not64Bit);
        };
        if header.e_ident[header::EI_VERSION] != header::EV_CURRENT {
            return Err(Error::Version(header.e_ident[header::EI_VERSION].into()));
        }
        let context = Ctx::new(Container::Big, endianness);
        let segments = ProgramHeader::parse(bytes, header.e_phoff as usize, header.e_phnum.into(), context)
            .map_err(|_| truncated("the segment table"))?;
        let sections = SectionHeader::parse(bytes, header.e_shoff as usize, header.e_shnum.into(), context)
            .map_err(|_| truncated("the section table"))?;

        let fits = |offset, size| file_range(offset, size).is_some_and(|range| bytes.get(range).is_some());
        if !segments.iter().all(|segment| fits(segment.p_offset, segment.p_filesz)) {
            return Err(truncated("a segment"));
        }
        if !sections.iter().all(|s| s.sh_type == SHT_NOBITS || fits(s.sh_offset, s.sh_size)) {
            return Err(truncated("a section"));
        }
        Ok(Self { bytes, context, header, segments, sections })
    }

    pub fn machine(&self) -> Machine {
        Machine(self.header.e_machine)
    }

    /// The revision of the vendor's ABI, which says how to read the flags.
    pub fn abi_version(&self) -> u8 {
        self.header.e_ident[header::EI_ABIVERSION]
    }

    /// The bytes of a section, or none if it takes no room in the file.
    pub fn contents(&self, section: &SectionHeader) -> &'a [u8] {
        file_range(section.sh_offset, section.sh_size)
            .filter(|_| section.sh_type != SHT_NOBITS)
            .and_then(|range| self.bytes.get(range))
            .unwrap_or_default()
    }

    fn string(&self, table: usize, offset: usize) -> Option<&'a CStr> {
        CStr::from_bytes_until_nul(self.contents(self.sections.get(table)?).get(offset..)?).ok()
    }

    /// The sections that have a readable name.
    pub fn named_sections(&self) -> impl Iterator<Item = (&'a CStr, &SectionHeader)> {
        let names = self.header.e_shstrndx.into();
        self.sections.iter().filter_map(move |section| Some((self.string(names, section.sh_name)?, section)))
    }

    pub fn section(&self, name: &CStr) -> Option<&SectionHeader> {
        self.named_sections().find(|&(found, _)| found == name).map(|(_, section)| section)
    }

    /// Where the image's own offload entries lie, relative to wherever it is loaded.
    pub fn entry_table(&self) -> Option<Range<usize>> {
        let names = [c"llvm_offload_entries", c"omp_offloading_entries", c".omp_offloading.entries"];
        names.iter().find_map(|name| self.section(name)).map(SectionHeader::vm_range)
    }

    /// The dynamic symbols that have a readable name.
    pub fn dynamic_symbols(&self) -> impl Iterator<Item = NamedSymbol<'a>> {
        self.symbols_in(&[SHT_DYNSYM])
    }

    /// The dynamic symbols that the image needs from elsewhere.
    pub fn imports(&self) -> impl Iterator<Item = NamedSymbol<'a>> {
        self.dynamic_symbols().filter(|found| !found.is_defined() && !found.name.is_empty())
    }

    /// The symbols of both tables, so some come twice.
    pub fn symbols(&self) -> impl Iterator<Item = NamedSymbol<'a>> {
        self.symbols_in(&[SHT_DYNSYM, SHT_SYMTAB])
    }

    /// What a variable holds before the image is loaded, unless it takes no room in the file.
    pub fn initial_value(&self, symbol: &Sym) -> Option<&'a [u8]> {
        let section = self.sections.get(symbol.st_shndx)?;
        self.contents(section).get(file_range(symbol.st_value.checked_sub(section.sh_addr)?, symbol.st_size)?)
    }

    /// The addresses within the image that its relocations store in its data.
    pub fn relocation_targets(&self) -> impl Iterator<Item = u64> {
        self.sections.iter().filter(|section| section.sh_type == SHT_RELA).flat_map(move |section| {
            let symbols = self.sections.get(section.sh_link as usize).map(|table| self.symbol_table(table));
            let bytes = self.contents(section);
            let relocations =
                RelocSection::parse(bytes, 0, bytes.len(), true, self.context).unwrap_or_default();
            relocations.iter().map(move |relocation| {
                let symbol = symbols.as_ref().and_then(|table| table.get(relocation.r_sym));
                symbol
                    .map_or(0, |symbol| symbol.st_value)
                    .wrapping_add_signed(relocation.r_addend.unwrap_or(0))
            })
        })
    }

    fn symbol_table(&self, section: &SectionHeader) -> Symtab<'a> {
        let bytes = self.contents(section);
        Symtab::parse(bytes, 0, bytes.len() / SIZEOF_SYM, self.context).unwrap_or_default()
    }

    fn symbols_in(&self, tables: &'static [u32]) -> impl Iterator<Item = NamedSymbol<'a>> {
        self.sections.iter().filter(|section| tables.contains(&section.sh_type)).flat_map(move |section| {
            self.symbol_table(section).iter().enumerate().filter_map(move |(index, symbol)| {
                let name = self.string(section.sh_link as usize, symbol.st_name)?;
                Some(NamedSymbol { name, symbol, offset: section.sh_offset as usize + index * SIZEOF_SYM })
            })
        })
    }
}
