//! What the command prints. Colour reaches only a terminal.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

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
