//! The findings of `--check`, and the advice of `--advise`.

use std::path::Path;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use crate::Process;
use crate::kind::Kind;
use crate::units::Time;

/// How many characters of a source line are quoted.
const WIDTH: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    #[serde(flatten)]
    pub process: Process,
    pub errors: usize,
    pub advice: usize,
    /// How many `target` regions were checked, and how many findings were suppressed. Only from the checker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regions: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suppressed: Option<usize>,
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
    /// The earlier access of a race, or its directive.
    pub earlier: Option<SourceLine>,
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

impl Finding {
    /// It has happened once, and is about no variable or line yet.
    pub fn new(kind: Kind, message: String, fix: String) -> Self {
        Self {
            kind: kind.name().into(),
            severity: kind.severity(),
            variable: None,
            message,
            fix,
            directive: None,
            access: None,
            earlier: None,
            mapped: None,
            unmapped: None,
            count: 1,
            bytes: None,
            nanoseconds: None,
        }
    }

    /// The lines that are known, each with its role. The first is the one to look at first.
    pub fn places(&self) -> impl Iterator<Item = (&'static str, &SourceLine)> {
        let Self { access, directive, earlier, mapped, unmapped, .. } = self;
        let roles = ["access", "directive", "earlier", "mapped", "unmapped"];
        let places = roles.into_iter().zip([access, directive, earlier, mapped, unmapped]);
        places.filter_map(|(role, place)| Some((role, place.as_ref()?)))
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
        for (role, place) in self.places().filter(|&(role, _)| role != "directive") {
            write!(f, "\n  {:9} {place}", format!("{role}:"))?;
            let code = matches!(role, "access" | "earlier").then(|| place.text()).flatten();
            code.map_or(Ok(()), |code| write!(f, ": {code}"))?;
        }
        write!(f, "\n  fix:      {}", self.fix)?;
        self.nanoseconds.map_or(Ok(()), |saved| write!(f, "\n  saves:    about {}", Time(saved)))?;
        if self.places().all(|(_, place)| place.file.is_none()) {
            write!(f, "\n  Build with -g to get names and lines.")?;
        }
        Ok(())
    }
}
