//! Runs one command of a case in bash, under a time limit.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

/// Inherited variables that start like this would change what a case tests.
const CLEARED: [&str; 5] = ["LIBOMPTARGET_", "OMP_", "KMP_", "LD_PRELOAD", "LD_LIBRARY_PATH"];
const SHOWN_LINES: usize = 60;

pub struct Shell {
    pub folder: PathBuf,
    pub variables: Vec<(String, OsString)>,
}

impl Shell {
    /// Fails, with the command's output, unless it exits with 0 in time.
    pub fn run(&self, line: &str, limit: Duration) -> Result<()> {
        // A file, since a stray child could keep a pipe open for ever.
        let log = self.folder.join("harness.log");
        let output = File::create(&log)?;
        let mut bash = Command::new("bash");
        bash.args(["-o", "pipefail", "-c", &format!(". \"$TESTS/cases/expect.sh\"; {line}")]);
        for (name, _) in env::vars_os() {
            if CLEARED.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                bash.env_remove(name);
            }
        }
        bash.envs(self.variables.iter().cloned()).current_dir(&self.folder).process_group(0);
        bash.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);

        let ending = match wait(bash.spawn().context("cannot run bash")?, limit)? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => status.to_string(),
            None => format!("no end in {} s", limit.as_secs()),
        };
        let output = fs::read(log)?;
        let output = String::from_utf8_lossy(&output);
        let lines: Vec<_> = output.lines().collect();
        let tail = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
        bail!("{ending}\ncommand: {line}\nfolder: {}\n{tail}", self.folder.display())
    }
}

/// Waits for the leader of a process group. Past the limit, kills the group and returns `None`.
fn wait(mut leader: Child, limit: Duration) -> Result<Option<ExitStatus>> {
    let group = libc::pid_t::try_from(leader.id())?;
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(leader.wait()));
    if let Ok(status) = ended.recv_timeout(limit) {
        return Ok(Some(status?));
    }
    // SAFETY: `killpg` takes no pointers, and the group is the one made for this command.
    unsafe { libc::killpg(group, libc::SIGKILL) };
    ended.recv()??;
    Ok(None)
}
