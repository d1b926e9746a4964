//! The `omptarget` command. `docs/command.md` is its manual.

mod file;
mod info;
mod inspect;
mod installation;
mod output;
mod report;
mod run;
mod runtime;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// As `grep` has it, and as clap does for a wrong argument.
const TROUBLE: u8 = 2;

/// Runs OpenMP offloading programs on the omptarget runtime, shows what they can run on, and reports on their runs.
#[derive(Parser)]
#[command(name = "omptarget", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
    Info(info::Arguments),
    Inspect(inspect::Arguments),
    Report(report::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => return run::run(&arguments),
        Command::Info(arguments) => info::run(&arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        output::error(error);
        TROUBLE.into()
    })
}
