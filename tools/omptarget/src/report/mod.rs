//! `omptarget report`: merges the summaries, profiles and findings of a job. `docs/report.md` is its manual.
//!
//! `read` turns each file into the types of `model`, `job` merges them, and `show` presents the result.

mod destination;
mod job;
mod model;
mod read;
mod show;

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use self::job::{Comparison, Job};
use self::read::{Contents, Detail};
use self::show::{Limits, page, text, trace};
use crate::TROUBLE;
use crate::output::{self, printable};

/// Merge the summaries, profiles and findings of any number of ranks into one report
#[derive(clap::Args)]
#[command(after_help = "\
Exit status: 0 if every file could be used, even in part; else 2, after a report on the others.")]
pub struct Arguments {
    /// What `omptarget run` wrote for --summary-json, --profile or --json
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Show what has changed since the run that wrote these files
    #[arg(long, value_name = "FILE", num_args = 1..)]
    baseline: Vec<PathBuf>,
    /// Also write one page with plots, which needs no network
    #[arg(long, value_name = "PAGE")]
    html: Option<PathBuf>,
    /// Also write one trace of all ranks on one clock, for Perfetto
    #[arg(long, value_name = "TRACE")]
    profile: Option<PathBuf>,
    /// Print every line and finding, and not only what fits on a screen
    #[arg(long)]
    all: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { files, baseline, html, profile, all } = arguments;
    // Before the reading, which may take minutes.
    destination::check(html.iter().chain(profile), files.iter().chain(baseline))?;

    let mut problems = Problems::default();
    let detail = if html.is_some() { Detail::Timeline } else { Detail::Totals };
    let Some(job) = load(files, detail, &mut problems) else { return Ok(TROUBLE.into()) };
    let comparison = load(baseline, Detail::Totals, &mut problems).map(|old| Comparison::new(&old, &job));

    output::print(&text::render(
        &job,
        comparison.as_ref(),
        if *all { Limits::NONE } else { Limits::SCREEN },
    ))?;
    if let Some(path) = html {
        let page = page::render(&job, comparison.as_ref(), &problems.messages)?;
        fs::write(path, page).with_context(|| destination::cannot_write(path))?;
    }
    if let Some(path) = profile {
        trace::write(&job, path).with_context(|| destination::cannot_write(path))?;
    }
    Ok(if problems.has_error { TROUBLE.into() } else { ExitCode::SUCCESS })
}

/// What was wrong with the files. The page repeats it, since its reader has not seen the terminal.
#[derive(Default)]
struct Problems {
    messages: Vec<String>,
    has_error: bool,
}

impl Problems {
    fn warn(&mut self, message: String) {
        output::warning(printable(&message));
        self.messages.push(message);
    }

    fn fail(&mut self, message: String) {
        output::error(printable(&message));
        self.messages.push(message);
        self.has_error = true;
    }
}

/// One bad file among a thousand does not stop the report. Gives `None` if there is no good one.
fn load(paths: &[PathBuf], detail: Detail, problems: &mut Problems) -> Option<Job> {
    let (mut seen, mut timings, mut findings) = (HashSet::new(), Vec::new(), Vec::new());
    for path in paths {
        if fs::metadata(path).is_ok_and(|file| !seen.insert((file.dev(), file.ino()))) {
            continue;
        }
        match read::file(path, detail) {
            Ok((contents, damage)) => {
                if let Some(damage) = damage {
                    problems.warn(format!("{}: {damage}; the part before that is used", path.display()));
                }
                match contents {
                    Contents::Timing(timing) => timings.push(*timing),
                    Contents::Findings(found) => findings.push(found),
                }
            }
            Err(error) => problems.fail(format!("{}: {error:#}", path.display())),
        }
    }
    let job = (!timings.is_empty() || !findings.is_empty()).then(|| Job::new(timings, findings))?;
    if let Some(rank) = job.rank_in_several_runs() {
        problems.warn(format!("rank {rank} is here from several runs; --baseline compares runs"));
    }
    Some(job)
}
