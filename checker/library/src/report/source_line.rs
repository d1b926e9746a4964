//! Source locations, and how to find the one for a fault.

use std::ffi::CString;
use std::path::Path;
use std::{fmt, fs};

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use omptarget_plugin::elf::Elf;
use omptarget_trap::Frame;

/// How many characters of a source line are quoted.
const WIDTH: usize = 100;

#[derive(Clone)]
pub struct SourceLine {
    pub file: Option<String>,
    pub number: u32,
}

impl SourceLine {
    /// The innermost location in the program's own source, skipping system headers.
    pub fn of_fault(frames: &[Frame]) -> Option<Self> {
        let is_own = |line: &Self| {
            !["/include/c++/", "/usr/include/", "/lib/clang/"]
                .iter()
                .any(|part| line.file.as_ref().is_some_and(|file| file.contains(part)))
        };
        let is_runtime =
            |frame: &&Frame| Path::new(&frame.file).file_name().is_some_and(|name| name == "libomptarget.so");
        frames.iter().filter(|frame| !is_runtime(frame)).filter_map(inlined_at).flatten().find(is_own)
    }

    /// Returns ` at FILE:LINE`, or an empty string.
    pub fn at(line: Option<&Self>) -> String {
        line.map_or_else(String::new, |line| format!(" at {line}"))
    }

    /// The code on this line, without a trailing comment.
    pub(super) fn text(&self) -> Option<String> {
        let file = self.file.as_ref().filter(|file| Path::new(file).is_file())?;
        let source = fs::read_to_string(file).ok()?;
        let code = source.lines().nth(self.number.checked_sub(1)? as usize)?.split(" //").next()?;
        Some(code.trim().chars().take(WIDTH).collect())
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}:{}", self.number),
            None => write!(f, "line {}", self.number),
        }
    }
}

/// The frame's line, and the lines of the calls through which it was inlined.
fn inlined_at(frame: &Frame) -> Option<Vec<SourceLine>> {
    let file = fs::read(&frame.file).ok()?;
    let elf = Elf::parse(&file).ok()?;
    let section = |id: SectionId| {
        let header = CString::new(id.name()).ok().and_then(|name| elf.section(&name));
        Ok::<_, ()>(EndianSlice::new(header.map_or(&[][..], |header| elf.contents(header)), LittleEndian))
    };
    let context = Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
    let (mut found, mut lines) =
        (context.find_frames(frame.address as u64).skip_all_loads().ok()?, Vec::new());
    while let Ok(Some(inlined)) = found.next() {
        let line = |at: addr2line::Location| {
            Some(SourceLine { file: Some(at.file?.into()), number: at.line.filter(|&line| line > 0)? })
        };
        lines.extend(inlined.location.and_then(line));
    }
    Some(lines)
}
