//! Runs the cases as trials of `cargo test`.

use std::env;
use std::process::ExitCode;
use std::sync::OnceLock;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};
use offload_tests::tools::Tools;
use offload_tests::{case, plan};
use xtask::conda;

static TOOLS: OnceLock<Tools> = OnceLock::new();

fn main() -> Result<ExitCode> {
    let arguments = Arguments::from_args();
    let (with_conda, shows_output) = (env::var_os(conda::TEST_VARIABLE).is_some(), arguments.nocapture);
    let (mut trials, mut tools, mut left_out) = (Vec::new(), Tools::default(), 0);
    for job in plan::plan(case::find_all()?)? {
        let trial = Trial::test(job.name(), {
            let job = job.clone();
            move || {
                let tools = TOOLS.get().expect("the tools are ready before any trial starts");
                let output = job.run(tools).map_err(|error| format!("{error:#}"))?;
                if shows_output {
                    print!("{output}");
                }
                Ok(())
            }
        });
        let is_wanted = !arguments.is_filtered_out(&trial);
        if job.build.device.needs_conda() && !with_conda {
            left_out += usize::from(is_wanted);
            continue;
        }
        // Before any thread starts, since apt runs only one at a time.
        if is_wanted && !arguments.list {
            job.prepare(&mut tools)?;
        }
        trials.push(trial);
    }
    TOOLS.get_or_init(|| tools);
    let conclusion = libtest_mimic::run(&arguments, trials);
    if left_out > 0 {
        eprintln!(
            "Not selected: {left_out} trials of the CUDA plugin, whose compiler tools come from conda-forge.\n\
             With micromamba on PATH, `cargo xtask test --conda` or {}=1 adds them.",
            conda::TEST_VARIABLE
        );
    }
    Ok(conclusion.exit_code())
}
