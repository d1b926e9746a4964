//! The findings of `--check`, and the advice of `--advise`.

use serde::{Deserialize, Serialize};

use crate::Process;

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
