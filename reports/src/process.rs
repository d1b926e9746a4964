//! Which process a report is from.

use std::os::unix::ffi::OsStrExt;
use std::{env, fs, process};

use serde::{Deserialize, Serialize};

use crate::mpi;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    /// The same text for all processes that one command has started on one machine. `None` in an empty report.
    pub job: Option<String>,
    pub rank: Option<u32>,
    pub host: Option<String>,
    #[serde(rename = "process")]
    pub id: Option<u32>,
    pub program: Option<String>,
}

impl Process {
    /// `variable` is the environment variable that has asked for the report.
    pub fn current(variable: &str) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let program = env::current_exe().ok();
        Self {
            job: first_with(variable).map(|(id, start)| format!("{host}:{id}:{start}")),
            rank: mpi::rank(),
            host: Some(host),
            id: Some(process::id()),
            program: program.and_then(|path| Some(path.file_name()?.to_string_lossy().into())),
        }
    }
}

/// The oldest process, of this one and its ancestors, that was started with the variable as it is here. Gives its id
/// and its start time. A shell does not count if the variable was only exported in it.
fn first_with(variable: &str) -> Option<(u32, u64)> {
    let entry = [variable.as_bytes(), env::var_os(variable)?.as_bytes()].join(&b'=');
    let has_entry = |id: u32| {
        fs::read(format!("/proc/{id}/environ"))
            .is_ok_and(|all| all.split(|&byte| byte == 0).any(|one| one == entry))
    };
    let mut id = process::id();
    loop {
        let (parent, start) = parent_and_start(id)?;
        if !has_entry(parent) {
            return Some((id, start));
        }
        id = parent;
    }
}

/// Fields 4 and 22 of proc_pid_stat(5). The name before them may hold any character.
fn parent_and_start(id: u32) -> Option<(u32, u64)> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_ascii_whitespace();
    Some((fields.nth(1)?.parse().ok()?, fields.nth(17)?.parse().ok()?))
}
