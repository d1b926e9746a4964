//! Cuts the x86_64 images out of the files in `SIM_TWINS`, and pairs them with GPU images.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use goblin::elf::header::{EM_X86_64, ET_DYN};
use goblin::elf::sym::{STT_FUNC, STT_OBJECT};
use goblin::elf::{Elf, Symtab};
use goblin::strtab::Strtab;

use crate::image::{self, Image, MAGIC};
use crate::settings::SETTINGS;

const KERNEL_PREFIX: &str = "__omp_offloading_";

#[derive(Clone, Copy)]
pub struct Symbol {
    pub offset: u64,
    pub size: u64,
}

#[derive(Default)]
pub struct Twin {
    pub bytes: Vec<u8>,
    pub functions: BTreeMap<String, Symbol>,
    pub variables: BTreeMap<String, Symbol>,
}

impl Twin {
    fn parse(rest: &[u8]) -> Option<Self> {
        let bytes = rest.get(..image::length(rest)?)?;
        let elf = Elf::parse(bytes).ok()?;
        if (elf.header.e_machine, elf.header.e_type) != (EM_X86_64, ET_DYN) {
            return None;
        }
        let mut twin = Self { bytes: bytes.to_vec(), ..Self::default() };
        // Up to clang 14 some entries are local. An exported name overrides a local one.
        twin.add_symbols(&elf.syms, &elf.strtab);
        twin.add_symbols(&elf.dynsyms, &elf.dynstrtab);
        Some(twin)
    }

    fn add_symbols(&mut self, symbols: &Symtab, names: &Strtab) {
        for symbol in symbols.iter().filter(|symbol| symbol.st_shndx != 0) {
            let table = match symbol.st_type() {
                STT_FUNC => &mut self.functions,
                STT_OBJECT => &mut self.variables,
                _ => continue,
            };
            let name = names.get_at(symbol.st_name).unwrap_or_default();
            table.insert(name.into(), Symbol { offset: symbol.st_value, size: symbol.st_size });
        }
    }

    /// Greater for a better match; `None` if the two have nothing in common.
    fn likeness(&self, image: &Image) -> Option<(usize, usize, isize)> {
        let kernels = image.kernels.iter().filter(|&name| self.functions.contains_key(name)).count();
        let shared = |(name, variable): &(&String, &image::Variable)| {
            self.variables.get(*name).is_some_and(|symbol| symbol.size == variable.size)
        };
        let variables = image.variables.iter().filter(shared).count();
        let own_kernels = self.functions.keys().filter(|name| name.starts_with(KERNEL_PREFIX)).count();
        (kernels + variables > 0).then_some((kernels, variables, -(own_kernels as isize)))
    }
}

fn embedded(file: &[u8]) -> Vec<Twin> {
    if !file.starts_with(MAGIC) {
        return Vec::new();
    }
    let starts = (1..file.len()).filter(|&start| file[start] == MAGIC[0]);
    starts.filter_map(|start| Twin::parse(&file[start..])).collect()
}

static TWINS: LazyLock<Vec<Twin>> = LazyLock::new(|| {
    SETTINGS.twins.iter().filter_map(|path| fs::read(path).ok()).flat_map(|file| embedded(&file)).collect()
});

pub fn twin_of(image: &Image) -> Option<&'static Twin> {
    best(&TWINS, image)
}

/// Of equals, the first.
fn best<'a>(twins: &'a [Twin], image: &Image) -> Option<&'a Twin> {
    let candidates = twins.iter().rev().filter_map(|twin| Some((twin.likeness(image)?, twin)));
    candidates.max_by_key(|&(likeness, _)| likeness).map(|(_, twin)| twin)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernels(suffixes: &str) -> Vec<String> {
        suffixes.chars().map(|suffix| format!("{KERNEL_PREFIX}{suffix}")).collect()
    }

    #[test]
    fn the_twin_with_just_the_images_kernels_is_chosen() {
        let twins = ["a", "abc", "ab"].map(|suffixes| Twin {
            functions: kernels(suffixes)
                .into_iter()
                .map(|name| (name, Symbol { offset: 0, size: 0 }))
                .collect(),
            ..Twin::default()
        });
        let chosen =
            |suffixes| best(&twins, &Image { kernels: kernels(suffixes), variables: BTreeMap::new() });
        assert_eq!(chosen("ab").unwrap().functions.len(), 2);
        assert!(chosen("z").is_none());
    }

    #[test]
    fn stray_magic_is_no_twin() {
        assert!(embedded(&[MAGIC, MAGIC, &[0xff; 100], MAGIC].concat()).is_empty());
    }
}
