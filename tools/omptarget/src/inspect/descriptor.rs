//! Finds what a file would pass to `__tgt_register_lib`.
//!
//! Symbols are stripped, and sections differ between releases. But in every release a descriptor and
//! each of its images name the same table of entries, a shape that other data does not have.

use anyhow::{Context, Result};
use omptarget_plugin::entries;

use super::binary::{Binary, WORD};
use crate::runtime::Entry;

const MAX_IMAGES: u64 = 4096;
/// ELF, the offload wrapper, and bitcode.
const IMAGE_MAGICS: [&[u8]; 3] = [b"\x7fELF", b"\x10\xff\x10\xad", b"BC\xc0\xde"];

pub struct Descriptor<'a> {
    pub images: Vec<&'a [u8]>,
    table: Vec<u8>,
}

/// There is one, unless parts of the file were linked for offloading on their own.
pub fn find_all<'a>(binary: &Binary<'a>) -> Vec<Descriptor<'a>> {
    let mut found: Vec<Descriptor> = Vec::new();
    for (start, bytes) in binary.segments() {
        let padding = start.wrapping_neg() % WORD;
        let (words, _) = bytes.get(padding as usize..).unwrap_or_default().as_chunks();
        for (offset, word) in (padding..).step_by(WORD as usize).zip(words) {
            let count = u64::from_le_bytes(*word);
            if (1..=MAX_IMAGES).contains(&count) {
                found.extend(start.checked_add(offset).and_then(|at| Descriptor::at(binary, at, count)));
            }
        }
    }
    // A file that does not even call the runtime gets no benefit of the doubt.
    let registers = binary.import("__tgt_register_lib").is_some();
    found.retain(|it| {
        it.has_known_image() || registers && it.entries(binary).is_ok_and(|all| !all.is_empty())
    });
    found
}

impl<'a> Descriptor<'a> {
    fn at(binary: &Binary<'a>, address: u64, count: u64) -> Option<Self> {
        let field = |record: u64, index: u64| binary.word(record.checked_add(index * WORD)?);
        let list = field(address, 1).filter(|&list| list != 0 && list != address && list % WORD == 0)?;
        let table = (field(address, 2)?, field(address, 3)?);
        let image = |index: u64| {
            let record = list.checked_add(index * 4 * WORD)?;
            ((field(record, 2)?, field(record, 3)?) == table).then_some(())?;
            // Address 0 of a shared library holds its own ELF header.
            binary.between(field(record, 0).filter(|&start| start != 0)?, field(record, 1)?)
        };
        let images = (0..count).map(image).collect::<Option<_>>()?;
        let words = binary.words(table.0, table.1).filter(|_| table.0 <= table.1)?;
        Some(Self { images, table: words.into_iter().flat_map(u64::to_ne_bytes).collect() })
    }

    fn has_known_image(&self) -> bool {
        self.images.iter().any(|image| IMAGE_MAGICS.iter().any(|magic| image.starts_with(magic)))
    }

    /// Whether its entries have the layout of clang 20 and later, which starts with a zero word and a version.
    pub fn has_versioned_entries(&self) -> bool {
        self.table.starts_with(&[0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0])
    }

    pub fn entries(&self, binary: &Binary<'a>) -> Result<Vec<Entry<'a>>> {
        let resolve = |entry: entries::Entry| {
            let name = binary.string(entry.name as u64);
            Ok(Entry {
                name: name.context("it is damaged: the name of an offload entry lies outside it")?,
                address: entry.address,
                size: entry.size as u64,
                flags: entry.flags,
                data: entry.data,
            })
        };
        entries::parse(&self.table)?.into_iter().map(resolve).collect()
    }
}
