//! The names and source locations that the compiler recorded for directives and list items.

use std::collections::BTreeMap;

use omptarget_notice::Origin;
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
}

/// A `declare target` variable is reported under its mangled symbol name.
fn demangled(name: &str) -> Option<String> {
    if name.starts_with("_Q") {
        return name.rsplit_once('E').map(|(_, variable)| variable.into());
    }
    let (mut rest, mut parts) = (name.strip_prefix("_Z")?, Vec::new());
    while let Some(start) = Some(rest.trim_start_matches(['N', 'L'])).filter(|rest| !["", "E"].contains(rest))
    {
        let (length, tail) = start.split_at(start.find(|letter: char| !letter.is_ascii_digit())?);
        let part;
        (part, rest) = tail.split_at_checked(length.parse().ok()?)?;
        parts.push(part);
    }
    Some(parts.join("::"))
}

impl Sources {
    pub fn insert(&mut self, origin: Origin, line: Option<SourceLine>, variable: Option<String>) {
        let variable = variable.map(|name| demangled(&name).unwrap_or(name));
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
        let called_at = || SourceLine::of_fault(source.callers.as_ref()?);
        let completed =
            |SourceLine { file, number }| SourceLine { file: file.or_else(|| called_at()?.file), number };
        source.line.clone().map(completed).or_else(called_at)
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
