//! Runs one command of a case in bash, under a time limit.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

/// Inherited variables that start like this would change what a case tests.
const CLEARED: [&str; 8] =
    ["LIBOMPTARGET_", "OMP_", "OMPX_", "KMP_", "SIM_", "OFFLOAD_ARCH", "LD_PRELOAD", "LD_LIBRARY_PATH"];
const PRELUDE: &str = r#". "$TESTS/cases/expect.sh"; . "$TESTS/cases/simulator.sh""#;
const SHOWN_LINES: usize = 60;

pub struct Shell {
    pub folder: PathBuf,
    pub variables: Vec<(String, OsString)>,
    /// A command that bash is run through, if any.
    pub launcher: Vec<OsString>,
}

impl Shell {
    pub fn set<'a>(&mut self, variables: impl IntoIterator<Item = (&'a str, OsString)>) {
        self.variables.extend(variables.into_iter().map(|(name, value)| (name.into(), value)));
    }

    /// Writes the file `environment`, with which a person can repeat a command in bash.
    pub fn save_environment(&self) -> Result<()> {
        let export = |(name, value): &(String, OsString)| format!("export {name}={}\n", quote(value));
        let exports: String = self.variables.iter().map(export).collect();
        Ok(fs::write(self.folder.join("environment"), format!("{exports}{PRELUDE}\n"))?)
    }

    /// Returns the command's output. Fails, with the end of it, unless it exits with 0 in time.
    pub fn run(&self, line: &str, limit: Duration) -> Result<String> {
        // A file, since a stray child could keep a pipe open for ever.
        let log = self.folder.join("harness.log");
        let output = File::create(&log)?;
        let words: Vec<_> = self.launcher.iter().map(OsString::as_os_str).chain(["bash".as_ref()]).collect();
        let mut bash = Command::new(words[0]);
        bash.args(&words[1..]);
        bash.args(["-o", "pipefail", "-c", &format!("{PRELUDE}; {line}")]);
        for (name, _) in env::vars_os() {
            if CLEARED.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                bash.env_remove(name);
            }
        }
        bash.envs(self.variables.iter().cloned()).current_dir(&self.folder).process_group(0);
        bash.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);

        let status = wait(bash.spawn().context("cannot run bash")?, limit)?;
        let output = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let ending = match status {
            Some(status) if status.success() => return Ok(fs::remove_file(log).map(|()| output)?),
            Some(status) => status.to_string(),
            None => format!("no end in {} s", limit.as_secs()),
        };
        let lines: Vec<_> = output.lines().collect();
        let tail = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
        bail!("{ending}\ncommand: {line}\nfolder: {}\n{tail}", self.folder.display())
    }
}

/// One word for the shell, whatever it holds.
pub fn quote(text: impl AsRef<OsStr>) -> String {
    format!("'{}'", text.as_ref().to_string_lossy().replace('\'', r"'\''"))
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
