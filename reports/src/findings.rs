//! The findings of `--check`, and the advice of `--advise`.

use std::path::Path;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use crate::Process;
use crate::units::Time;

/// How many characters of a source line are quoted.
const WIDTH: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    #[serde(flatten)]
    pub process: Process,
    pub errors: usize,
    pub advice: usize,
    pub findings: Vec<Finding>,
    /// What was not checked.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Advice,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: Option<String>,
    pub line: u32,
}

/// One mistake, or one piece of advice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// Text, and not an enum, so that a file from a later release can be read.
    pub kind: String,
    pub severity: Severity,
    pub variable: Option<String>,
    pub message: String,
    pub fix: String,
    pub directive: Option<SourceLine>,
    /// The code that has faulted.
    pub access: Option<SourceLine>,
    pub mapped: Option<SourceLine>,
    pub unmapped: Option<SourceLine>,
    pub count: u64,
    /// The bytes that following the advice would save.
    pub bytes: Option<u64>,
    /// The time that it would save. Only `--advise` can tell.
    pub nanoseconds: Option<u64>,
}

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        match finding.severity {
            Severity::Error => self.errors += 1,
            Severity::Advice => self.advice += 1,
        }
        self.findings.push(finding);
    }
}

impl SourceLine {
    /// Returns ` at FILE:LINE`, or an empty string.
    pub fn at(line: Option<&Self>) -> String {
        line.map_or_else(String::new, |line| format!(" at {line}"))
    }

    /// The code on this line, without a trailing comment.
    fn text(&self) -> Option<String> {
        let file = self.file.as_ref().filter(|file| Path::new(file).is_file())?;
        let source = fs::read_to_string(file).ok()?;
        let code = source.lines().nth(self.line.checked_sub(1)? as usize)?.split(" //").next()?;
        Some(code.trim().chars().take(WIDTH).collect())
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}:{}", self.line),
            None => write!(f, "line {}", self.line),
        }
    }
}

/// As the program prints it on standard error.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)?;
        if let Some(access) = &self.access {
            write!(f, "\n  access:   {access}")?;
            access.text().map_or(Ok(()), |text| write!(f, ": {text}"))?;
        }
        for (label, line) in [("mapped:  ", &self.mapped), ("unmapped:", &self.unmapped)] {
            line.as_ref().map_or(Ok(()), |line| write!(f, "\n  {label} {line}"))?;
        }
        write!(f, "\n  fix:      {}", self.fix)?;
        self.nanoseconds.map_or(Ok(()), |saved| write!(f, "\n  saves:    about {}", Time(saved)))?;
        if [&self.directive, &self.access, &self.mapped].into_iter().flatten().all(|line| line.file.is_none())
        {
            write!(f, "\n  Build with -g to get names and lines.")?;
        }
        Ok(())
    }
}
