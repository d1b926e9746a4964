//! `omptarget run`: sets variables, then becomes the program.

mod check;
mod links;
mod loader;
mod program;

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use self::program::Program;
use crate::{installation, output};

// As `env` and the shells have them.
const OWN_FAILURE: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Run a program, and all that it starts, on this runtime
#[derive(clap::Args)]
#[command(after_help = "\
In FILE, %r stands for the MPI rank and %p for the process id.

Exit status: the program's own, but in place of 0 it is 66 if --check has found an error, and 67 if it has
checked nothing; 125 if omptarget fails; 126 if the program cannot be executed; 127 if it is not found.

Examples:
  omptarget run --check --json findings.json ./solver input.dat
  omptarget run --summary --advise ./solver input.dat
  omptarget run --profile 'rank%r.json' mpirun -n 4 ./solver")]
pub struct Arguments {
    /// Find mapping mistakes and races, by running the regions in a process of their own
    #[arg(long, group = "findings")]
    check: bool,
    /// Print at exit which transfers are needless, and the time that they take. It works on any device
    #[arg(long, group = "findings")]
    advise: bool,
    /// Write what --check or --advise finds to FILE as JSON
    #[arg(long, value_name = "FILE", requires = "findings")]
    json: Option<PathBuf>,
    #[command(flatten)]
    checker: check::Options,
    /// Run NVIDIA GPU code, built with -fopenmp-target-jit, on the CPU
    #[arg(long)]
    virtual_gpu: bool,
    /// Print at exit where the time and the bytes went
    #[arg(long)]
    summary: bool,
    /// Write that summary to FILE as JSON
    #[arg(long, value_name = "FILE")]
    summary_json: Option<PathBuf>,
    /// Write a trace of every kernel, copy and allocation to FILE, for Perfetto
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Log what the runtime does on standard error
    #[arg(long)]
    debug: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_names = ["PROGRAM", "ARGS"], num_args = 1..)]
    command: Vec<OsString>,
}

/// Returns only if the program could not be started.
pub fn run(arguments: &Arguments) -> ExitCode {
    let name = Path::new(&arguments.command[0]);
    let program = Program::find(name);
    let (status, why) = match command(arguments, program.as_ref()) {
        Ok(mut command) => refusal(name, program.as_ref(), &command.exec()),
        Err(error) => (OWN_FAILURE, format!("{error:#}")),
    };
    output::error(why);
    status.into()
}

fn command(arguments: &Arguments, program: Option<&Program>) -> Result<Command> {
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]);
    let folder = installation::library_folder()?;
    let checker = arguments.check.then(|| check::library_in(&folder)).transpose()?;
    command.envs(loader::variables(&folder, checker, program)?);
    if arguments.check {
        arguments.checker.set_variables(&mut command)?;
    }

    let switches = [
        ("LIBOMPTARGET_CHECK", arguments.check),
        ("LIBOMPTARGET_ADVISE", arguments.advise),
        ("LIBOMPTARGET_VIRTUAL_GPU", arguments.virtual_gpu),
        ("LIBOMPTARGET_SUMMARY", arguments.summary),
        ("LIBOMPTARGET_DEBUG", arguments.debug),
    ];
    command.envs(switches.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| (name, "1")));
    for (name, file) in [
        (
            if arguments.check { "LIBOMPTARGET_CHECK_JSON" } else { "LIBOMPTARGET_ADVISE_JSON" },
            &arguments.json,
        ),
        ("LIBOMPTARGET_CHECK_SARIF", &arguments.checker.sarif),
        ("LIBOMPTARGET_SUMMARY_JSON", &arguments.summary_json),
        ("LIBOMPTARGET_PROFILE", &arguments.profile),
    ] {
        if let Some(file) = file {
            command.env(name, absolute_pattern(file)?);
        }
    }
    if let Some(obstacle) = program.and_then(Program::obstacle) {
        output::warning(obstacle);
    }
    Ok(command)
}

/// The program may change directory before it writes the file.
fn absolute_pattern(file: &Path) -> Result<PathBuf> {
    if file.is_absolute() {
        return Ok(file.into());
    }
    let folder = env::current_dir().context("cannot tell the current directory")?;
    // Only what the user typed is a pattern.
    let pieces: Vec<_> = folder.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
    Ok(PathBuf::from(OsString::from_vec(pieces.join(&b"%%"[..]))).join(file))
}

fn refusal(name: &Path, program: Option<&Program>, error: &io::Error) -> (u8, String) {
    let (status, why) = match (error.kind(), program) {
        (ErrorKind::NotFound, Some(_)) => (NOT_FOUND, "its interpreter does not exist".into()),
        (ErrorKind::NotFound, None) if program::is_bare(name) && name.is_file() => {
            (NOT_FOUND, format!("it is not on PATH; did you mean ./{}?", name.display()))
        }
        (ErrorKind::NotFound, None) if program::is_bare(name) => (NOT_FOUND, "it is not on PATH".into()),
        (ErrorKind::NotFound, None) => (NOT_FOUND, "there is no such file".into()),
        _ if name.is_dir() => (NOT_EXECUTABLE, "it is a directory".into()),
        _ => (NOT_EXECUTABLE, error.to_string()),
    };
    (status, format!("cannot run {}: {why}", name.display()))
}
