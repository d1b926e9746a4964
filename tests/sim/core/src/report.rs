//! What the simulator says: violations, its own errors, and the trace.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

pub use crate::ending::{give_up, violation};
use crate::settings::{Rules, SETTINGS};

/// As `violation`, for a rule that `SIM_RULES=stock` lifts.
pub fn strict_violation(what: impl Display) {
    if SETTINGS.rules == Rules::Strict {
        violation(what);
    }
}

/// Reports a violation with the formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::report::violation(format_args!($($message)+))
        }
    };
}

/// A file that gets each line in one write, so that threads and the program itself can share it.
pub(crate) struct Log(Option<File>);

impl Log {
    pub fn open(path: Option<&Path>) -> Self {
        Self(path.map(|path| {
            let file = File::options().create(true).append(true).open(path);
            file.unwrap_or_else(|error| give_up(format!("{}: {error}", path.display())))
        }))
    }

    pub fn line(&self, line: impl Display) {
        if let Some(mut file) = self.0.as_ref() {
            file.write_all(format!("{line}\n").as_bytes()).unwrap_or_else(|error| give_up(error));
        }
    }
}

static TRACE: LazyLock<Log> = LazyLock::new(|| Log::open(SETTINGS.trace.as_deref()));

/// Traces something on which any two right runtimes agree.
pub fn trace(line: impl Display) {
    TRACE.line(line);
}

/// Traces something that runtimes may do differently.
pub fn note(line: impl Display) {
    TRACE.line(format_args!("# {line}"));
}
