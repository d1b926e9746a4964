//! What the command prints. Colour reaches only a terminal.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
pub use omptarget_reports::units::Size;
use serde::Serialize;

pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON, whose fields stay the same from release to release
    #[arg(long)]
    json: bool,
}

impl Format {
    pub fn print(&self, report: &(impl Display + Serialize)) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(report)? + "\n" } else { report.to_string() };
        print(&text)
    }
}

pub fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        // The reader, such as `head`, has had enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn error(text: impl Display) {
    message(BAD, "error", text);
}

pub fn warning(text: impl Display) {
    message(CAUTION, "warning", text);
}

fn message(style: Style, label: &str, text: impl Display) {
    // There is nowhere to report a failure of standard error.
    let _ = writeln!(anstream::stderr(), "omptarget: {style}{label}:{style:#} {text:#}");
}

/// Text from a file, which must not be able to steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
