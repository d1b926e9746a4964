//! One mistake, or one piece of advice.

use std::fmt;

use serde_json::{Value, json};

use super::SourceLine;

/// The kinds before `DroppedWrites` are errors. The others are advice, which is printed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    UnmappedAccess,
    OutOfSection,
    UseAfterUnmap,
    UninitializedDeviceRead,
    StaleDeviceRead,
    StaleHostRead,
    DroppedWrites,
    DuplicateTransfer,
    RoundTrip,
    RepeatedAllocation,
    LeakedMapping,
}

impl Kind {
    pub fn is_error(self) -> bool {
        self < Self::DroppedWrites
    }

    fn name(self) -> &'static str {
        match self {
            Self::UnmappedAccess => "unmapped-access",
            Self::OutOfSection => "out-of-section",
            Self::UseAfterUnmap => "use-after-unmap",
            Self::UninitializedDeviceRead => "uninitialized-device-read",
            Self::StaleDeviceRead => "stale-device-read",
            Self::StaleHostRead => "stale-host-read",
            Self::DroppedWrites => "dropped-writes",
            Self::DuplicateTransfer => "duplicate-transfer",
            Self::RoundTrip => "round-trip",
            Self::RepeatedAllocation => "repeated-allocation",
            Self::LeakedMapping => "leaked-mapping",
        }
    }
}

pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub fix: String,
    pub variable: Option<String>,
    pub directive: Option<SourceLine>,
    /// The code that has faulted.
    pub access: Option<SourceLine>,
    pub mapped: Option<SourceLine>,
    pub unmapped: Option<SourceLine>,
    pub count: u64,
    /// The bytes that following the advice would save.
    pub bytes: Option<u64>,
}

impl Finding {
    pub(super) fn json(&self) -> Value {
        let line = |line: &Option<SourceLine>| {
            line.as_ref().map(|line| json!({ "file": line.file, "line": line.number }))
        };
        json!({
            "kind": self.kind.name(),
            "severity": if self.kind.is_error() { "error" } else { "advice" },
            "variable": self.variable,
            "message": self.message,
            "fix": self.fix,
            "directive": line(&self.directive),
            "access": line(&self.access),
            "mapped": line(&self.mapped),
            "unmapped": line(&self.unmapped),
            "count": self.count,
            "bytes": self.bytes,
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind.name(), self.message)?;
        if let Some(access) = &self.access {
            write!(f, "\n  access:   {access}")?;
            access.text().map_or(Ok(()), |text| write!(f, ": {text}"))?;
        }
        for (label, line) in [("mapped:  ", &self.mapped), ("unmapped:", &self.unmapped)] {
            line.as_ref().map_or(Ok(()), |line| write!(f, "\n  {label} {line}"))?;
        }
        write!(f, "\n  fix:      {}", self.fix)?;
        if [&self.directive, &self.access, &self.mapped].into_iter().flatten().all(|line| line.file.is_none())
        {
            write!(f, "\n  Build with -g to get names and lines.")?;
        }
        Ok(())
    }
}
