//! Reads a cubin's architecture and what it says of its kernels.

use std::collections::BTreeMap;
use std::ops::Range;

use goblin::elf::Elf;
use goblin::elf::header::{EI_ABIVERSION, EM_CUDA};
use goblin::elf::sym::STT_FUNC;
use sim_core::image::{self, Image, field};

use crate::properties::{Architecture, MAX_THREADS};

/// In a symbol's `st_other`.
const ENTRY_POINT: u8 = 0x10;
/// The one record format whose value is the length of further data.
const FORMAT_SIZED: u8 = 4;
const ATTRIBUTE_MAX_THREADS: u8 = 0x05;
const ATTRIBUTE_PARAMETER: u8 = 0x17;
const ATTRIBUTE_PARAMETER_BYTES: u8 = 0x19;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// Where each lies in the parameter buffer.
    pub parameters: Vec<Range<usize>>,
    pub parameter_bytes: usize,
    pub max_threads: u32,
    pub static_shared_bytes: u32,
}

pub struct Cubin {
    pub architecture: Architecture,
    pub image: Image,
    pub signatures: BTreeMap<String, Signature>,
}

impl Cubin {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let elf = Elf::parse(bytes).ok().filter(|elf| elf.header.e_machine == EM_CUDA)?;
        let architecture = architecture(elf.header.e_ident[EI_ABIVERSION], elf.header.e_flags);
        let sections: BTreeMap<_, _> = elf
            .section_headers
            .iter()
            .map(|section| (elf.shdr_strtab.get_at(section.sh_name), section))
            .collect();
        let section = |prefix, kernel| {
            sections.get(&Some(&format!("{prefix}.{kernel}")[..])).map(|&found| found.clone())
        };
        // From sm_90 on, a kernel's shared section begins with memory that the system reserves.
        let reserved = if architecture.0 >= 90 { 1024 } else { 0 };

        let mut signatures = BTreeMap::new();
        for symbol in &elf.syms {
            if symbol.st_type() == STT_FUNC && symbol.st_other & ENTRY_POINT != 0 {
                let name = elf.strtab.get_at(symbol.st_name)?;
                let mut signature = signature(bytes.get(section(".nv.info", name)?.file_range()?)?)?;
                let shared = section(".nv.shared", name).map_or(0, |section| section.sh_size as u32);
                signature.static_shared_bytes = shared.saturating_sub(reserved);
                signatures.insert(name.to_owned(), signature);
            }
        }
        let image =
            Image { kernels: signatures.keys().cloned().collect(), variables: image::variables(&elf, bytes) };
        Some(Self { architecture, image, signatures })
    }
}

fn architecture(abi_version: u8, flags: u32) -> Architecture {
    Architecture(if abi_version >= 8 { flags >> 8 } else { flags } & 0xff)
}

/// Decodes the records of a `.nv.info.KERNEL` section.
fn signature(mut records: &[u8]) -> Option<Signature> {
    let mut parameters = BTreeMap::new();
    let (mut parameter_bytes, mut max_threads) = (0, MAX_THREADS);
    while let Some((&[format, attribute, low, high], rest)) = records.split_first_chunk() {
        let value = usize::from(u16::from_le_bytes([low, high]));
        let (data, rest) = rest.split_at_checked(if format == FORMAT_SIZED { value } else { 0 })?;
        match attribute {
            ATTRIBUTE_PARAMETER_BYTES => parameter_bytes = value,
            ATTRIBUTE_MAX_THREADS => {
                let threads =
                    (field(data, 0, 4)?.checked_mul(field(data, 4, 4)?)?).checked_mul(field(data, 8, 4)?)?;
                max_threads = threads.min(MAX_THREADS.into()) as u32;
            }
            ATTRIBUTE_PARAMETER => {
                let (offset, size) = (field(data, 6, 2)? as usize, field(data, 8, 4)? as usize >> 18);
                parameters.insert(field(data, 4, 2)?, offset..offset + size);
            }
            _ => {}
        }
        records = rest;
    }
    let parameters: Vec<_> = parameters.into_values().collect();
    let fit = parameters.iter().all(|parameter| parameter.end <= parameter_bytes);
    fit.then_some(Signature { parameters, parameter_bytes, max_threads, static_shared_bytes: 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As ptxas 12.6 writes them for two pointers and at most 128 threads.
    const RECORDS: &[u8] = b"\x03\x19\x10\0\
        \x04\x05\x0c\0\x80\0\0\0\x01\0\0\0\x01\0\0\0\
        \x03\x1b\xff\0\
        \x04\x17\x0c\0\0\0\0\0\x01\0\x08\0\0\xf0\x21\0\
        \x04\x17\x0c\0\0\0\0\0\0\0\0\0\0\xf0\x21\0";

    #[test]
    fn parameters_come_out_in_order() {
        let expected = Signature {
            parameters: vec![0..8, 8..16],
            parameter_bytes: 16,
            max_threads: 128,
            static_shared_bytes: 0,
        };
        assert_eq!(signature(RECORDS), Some(expected));
    }

    #[test]
    fn a_truncated_record_is_refused() {
        assert_eq!(signature(&RECORDS[..RECORDS.len() - 1]), None);
    }

    #[test]
    fn the_abi_version_says_where_the_architecture_is() {
        assert_eq!(architecture(7, 0x005a_055a), Architecture(90));
        assert_eq!(architecture(8, 0x0600_7802), Architecture(120));
    }
}
