//! How the simulator ends a program.

use std::fmt::Display;
use std::io::{self, Write};

const VIOLATION_STATUS: i32 = 86;
const ERROR_STATUS: i32 = 87;

/// Ends the program, which has broken a rule.
pub fn violation(what: impl Display) -> ! {
    stop(format!("sim: violation: {what}\n"), VIOLATION_STATUS)
}

/// Ends the program because the simulator is set up wrongly or cannot do what is asked.
pub fn give_up(why: impl Display) -> ! {
    stop(format!("sim: error: {why}\n"), ERROR_STATUS)
}

fn stop(message: String, status: i32) -> ! {
    let _ = io::stderr().write_all(message.as_bytes());
    // SAFETY: always sound. Exit handlers are skipped because they would call the driver again.
    unsafe { libc::_exit(status) }
}
