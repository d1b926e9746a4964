//! Builds the programs under `tests/cases` with several releases of clang and runs them on the runtime.
//!
//! `tests/README.md` describes the format of a case and the variables that steer a run.

mod case;
mod job;
mod plan;
mod shell;
mod tools;

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};

use crate::tools::Tools;

static TOOLS: OnceLock<Tools> = OnceLock::new();

fn main() -> Result<ExitCode> {
    let arguments = Arguments::from_args();
    let (mut trials, mut selected) = (Vec::new(), Vec::new());
    for (job, setup) in plan::plan(case::find_all()?)? {
        let trial = Trial::test(format!("{}::clang{}::{}", job.case.name, job.release, setup.name()), {
            let job = Arc::clone(&job);
            move || {
                let tools = TOOLS.get().expect("the tools are ready before any trial starts");
                job.run(tools, setup).map_err(|error| format!("{error:#}").into())
            }
        });
        if !arguments.is_filtered_out(&trial) {
            selected.push((job, setup));
        }
        trials.push(trial);
    }
    // Before any thread starts, since apt runs only one at a time.
    if !arguments.list {
        let tools = Tools::prepare(&selected)?;
        TOOLS.get_or_init(|| tools);
    }
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}
