//! The names and source locations that the compiler recorded for directives and list items.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use omptarget_notice::Origin;
use omptarget_reports::dwarf::DebugInfo;
use omptarget_reports::symbols;
use omptarget_trap::{Frame, callers};

use super::SourceLine;

struct Source {
    line: Option<SourceLine>,
    variable: Option<String>,
    /// The stack trace of the call, if only debug information can give its location.
    callers: Option<Vec<Frame>>,
}

#[derive(Default)]
pub struct Sources {
    known: BTreeMap<Origin, Source>,
    /// Calls of OpenMP routines, for which the compiler records nothing. They are numbered down from
    /// `u32::MAX`.
    calls: BTreeMap<Vec<Frame>, Origin>,
    debug_info: RefCell<DebugInfo>,
}

/// From `file:line`.
pub fn parse_place(place: &str) -> Option<SourceLine> {
    let (file, line) = place.rsplit_once(':')?;
    Some(SourceLine { file: Some(file.into()), line: line.parse().ok()? })
}

impl Sources {
    pub fn insert(&mut self, origin: Origin, line: Option<SourceLine>, variable: Option<String>) {
        // A `declare target` variable goes by its symbol.
        let variable = variable.map(|name| symbols::demangle(&name));
        self.known.insert(origin, Source { line, variable, callers: None });
    }

    /// Saves this thread's stack trace for the origins that lack a file name. The thread must be in their
    /// directive.
    pub fn record_callers(&mut self, origins: impl Iterator<Item = Origin>) {
        let mut frames = None;
        for origin in origins {
            let lacks_file =
                |source: &&mut Source| source.line.as_ref().is_some_and(|line| line.file.is_none());
            if let Some(source) = self.known.get_mut(&origin).filter(lacks_file) {
                source.callers.get_or_insert_with(|| frames.get_or_insert_with(|| callers(None)).clone());
            }
        }
    }

    /// The origin for the routine call that this thread is in.
    pub fn of_call(&mut self) -> Origin {
        let next = Origin(u32::MAX - self.calls.len() as u32);
        *self.calls.entry(callers(None)).or_insert_with_key(|callers| {
            self.known.insert(next, Source { line: None, variable: None, callers: Some(callers.clone()) });
            next
        })
    }

    pub fn is_call(&self, origin: Origin) -> bool {
        origin.0 > u32::MAX - self.calls.len() as u32
    }

    pub fn line(&self, origin: Origin) -> Option<SourceLine> {
        let source = self.known.get(&origin)?;
        let called_at = || self.innermost_line(source.callers.as_ref()?);
        let completed =
            |SourceLine { file, line }| SourceLine { file: file.or_else(|| called_at()?.file), line };
        source.line.clone().map(completed).or_else(called_at)
    }

    /// The innermost location of a stack trace that is in the program's own source, and not in a system header.
    pub fn innermost_line(&self, frames: &[Frame]) -> Option<SourceLine> {
        self.lines(frames).next()
    }

    /// All such locations, innermost first.
    pub fn lines(&self, frames: &[Frame]) -> impl Iterator<Item = SourceLine> {
        let is_own = |line: &SourceLine| {
            !["/include/c++/", "/usr/include/", "/lib/clang/"]
                .iter()
                .any(|part| line.file.as_ref().is_some_and(|file| file.contains(part)))
        };
        let is_runtime =
            |frame: &&Frame| Path::new(&frame.file).file_name().is_some_and(|name| name == "libomptarget.so");
        let lines = |frame: &Frame| self.debug_info.borrow_mut().lines(frame.file.as_ref(), frame.address);
        frames.iter().filter(move |frame| !is_runtime(frame)).flat_map(lines).filter(is_own)
    }

    pub fn variable(&self, origin: Origin) -> Option<String> {
        self.known.get(&origin)?.variable.clone()
    }

    /// Returns ` at FILE:LINE`, or an empty string.
    pub fn at(&self, origin: Origin) -> String {
        SourceLine::at(self.line(origin).as_ref())
    }

    /// Worded for use in a message.
    pub fn name(&self, origin: Origin) -> String {
        self.variable(origin).map_or_else(|| "an unnamed variable".into(), |name| format!("'{name}'"))
    }

    /// Worded for use in a message.
    pub fn device_copy_of(&self, origin: Origin) -> String {
        self.variable(origin)
            .map_or_else(|| "a block of device memory".into(), |name| format!("the device copy of '{name}'"))
    }

    /// The variable as it is written in a suggested clause.
    pub fn item(&self, origin: Origin) -> String {
        self.variable(origin).unwrap_or_else(|| "...".into())
    }
}
