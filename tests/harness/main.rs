//! Runs the cases as trials of `cargo test`.

use std::process::ExitCode;
use std::sync::OnceLock;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};
use offload_tests::tools::Tools;
use offload_tests::{case, plan};
use xtask::extent::Extent;

static TOOLS: OnceLock<Tools> = OnceLock::new();

fn main() -> Result<ExitCode> {
    let arguments = Arguments::from_args();
    let (wanted_extent, shows_output) = (Extent::from_environment(), arguments.nocapture);
    let (mut trials, mut tools, mut left_out) = (Vec::new(), Tools::default(), Vec::new());
    for (job, extent) in plan::plan(case::find_all()?)? {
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
        if extent > wanted_extent {
            left_out.extend(is_wanted.then_some(extent));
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
    for (extent, option, what) in [
        (Extent::Conda, "--conda", "of the CUDA plugin and of compilers from conda-forge"),
        (Extent::All, "--all", "of the other compilers and architectures"),
    ] {
        if let (count @ 1.., Some(variable)) =
            (left_out.iter().filter(|&&of| of == extent).count(), extent.variable())
        {
            eprintln!(
                "Not selected: {count} trials {what}. `cargo xtask test {option}` or {variable}=1 adds them."
            );
        }
    }
    Ok(conclusion.exit_code())
}
