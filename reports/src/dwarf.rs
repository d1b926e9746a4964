//! Finds the source lines of code addresses, in a program's debug information.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::File;
use std::path::{Path, PathBuf};

use addr2line::gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use memmap2::Mmap;
use omptarget_plugin::elf::Elf;

use crate::findings::SourceLine;

type Context = addr2line::Context<EndianSlice<'static, NativeEndian>>;

/// Each file is read once, and stays mapped.
#[derive(Default)]
pub struct DebugInfo(BTreeMap<PathBuf, Option<Context>>);

impl DebugInfo {
    /// The line of an address in a file, then the lines of the calls through which it was inlined.
    pub fn lines(&mut self, file: &Path, address: usize) -> Vec<SourceLine> {
        let context = self.0.entry(file.into()).or_insert_with(|| read(file)).as_ref();
        let frames = context.and_then(|context| context.find_frames(address as u64).skip_all_loads().ok());
        let Some(mut frames) = frames else { return Vec::new() };
        let line = |at: addr2line::Location| {
            Some(SourceLine { file: Some(at.file?.into()), line: at.line.filter(|&line| line > 0)? })
        };
        std::iter::from_fn(|| frames.next().ok()?).filter_map(|frame| line(frame.location?)).collect()
    }
}

fn read(file: &Path) -> Option<Context> {
    // SAFETY: as for the dynamic loader, a program is not rewritten while it runs.
    let bytes: &'static Mmap = Box::leak(Box::new(unsafe { Mmap::map(&File::open(file).ok()?) }.ok()?));
    let elf = Elf::parse(bytes).ok()?;
    let section = |id: SectionId| {
        let header = CString::new(id.name()).ok().and_then(|name| elf.section(&name));
        Ok::<_, ()>(EndianSlice::new(
            header.map_or(&[][..], |header| elf.contents(header)),
            NativeEndian::default(),
        ))
    };
    Context::from_dwarf(Dwarf::load(section).ok()?).ok()
}
