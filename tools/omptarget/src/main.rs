//! The `omptarget` command. `docs/command.md` is its manual.

mod file;
mod installation;
mod output;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs OpenMP offloading programs on the omptarget runtime, and shows what they can run on.
#[derive(Parser)]
#[command(name = "omptarget", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
}

fn main() -> ExitCode {
    match Arguments::parse().command {
        Command::Run(arguments) => run::run(&arguments),
    }
}
