//! Running other programs, with errors that name them.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub trait Run {
    /// Runs it with our own output, and fails unless it succeeds.
    fn run(&mut self) -> Result<()>;
    /// Returns its standard output, and shows its errors only if it fails.
    fn capture(&mut self) -> Result<String>;
}

/// The program and its arguments, without the environment.
fn line(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    format!("`{}`", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot run {}", line(self)))?;
        ensure!(status.success(), "{} failed: {status}", line(self));
        Ok(())
    }

    fn capture(&mut self) -> Result<String> {
        let output = self.output().with_context(|| format!("cannot run {}", line(self)))?;
        ensure!(
            output.status.success(),
            "{} failed: {}\n{}",
            line(self),
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

/// Cargo, at the top of the checkout.
pub fn cargo(arguments: &[&str]) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(crate::root()).args(arguments);
    // Build scripts watch these, so those of the calling cargo would cause rebuilds.
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CARGO_PKG_")) {
        cargo.env_remove(name);
    }
    cargo
}

/// Finds a program on `PATH`.
pub fn which(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}
