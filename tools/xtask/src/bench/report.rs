//! Time and memory of `omptarget report --html` on a large job, and on one with a tenth of its events.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use xtask::command::Run;
use xtask::debian::ensure_program;
use xtask::target_dir;

use super::program::median;

/// The ranks, and the events of all of them. The others are compared with the first.
const JOBS: [(u64, u64); 4] = [(100, 1_000_000), (1000, 1_000_000), (1000, 10_000_000), (1, 10_000_000)];
const SOURCE_LINES: u64 = 50;
/// A construct, its kernel, and a copy each way.
const EVENTS_PER_REGION: u64 = 4;
/// A round reads gigabytes, and its time varies little.
const MAX_ROUNDS: usize = 3;
const MIB: f64 = (1 << 20) as f64;

pub fn large_jobs(prefix: &Path, rounds: usize) -> Result<()> {
    let time = ensure_program("/usr/bin/time", &["time"])?;
    let folder = target_dir().join("bench/report");
    let (page, usage_file) = (folder.join("page.html"), folder.join("usage"));
    println!(
        "| Ranks | Events | Input, MiB | CPU time, s | Time per event, ratio | Peak memory, MiB | Page, MiB |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|");
    let mut first = None;
    for (ranks, events) in JOBS {
        fs::create_dir_all(&folder)?;
        let regions = events / EVENTS_PER_REGION;
        let files: Vec<_> =
            (0..ranks).map(|rank| profile(&folder, rank, regions / ranks)).collect::<Result<_>>()?;
        let (mut times, mut peak_kib) = (Vec::new(), 0f64);
        for _ in 0..rounds.min(MAX_ROUNDS) {
            let mut command = Command::new(&time);
            command
                .args(["--format=%U %S %M", "--output"])
                .arg(&usage_file)
                .arg(prefix.join("bin/omptarget"));
            let text = command.args(["report", "--html"]).arg(&page).args(&files).capture()?;
            ensure!(text.contains(&format!("Kernels: {regions}.")), "the report has lost events:\n{text}");
            let usage = fs::read_to_string(&usage_file)?;
            let usage: Vec<f64> = usage.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
            let [user, system, resident] = usage[..] else { bail!("GNU time gave {usage:?}") };
            times.push(user + system);
            peak_kib = peak_kib.max(resident);
        }
        let size = |file: &PathBuf| Ok(fs::metadata(file)?.len() as f64 / MIB);
        let (input, seconds) = (files.iter().map(size).sum::<Result<f64>>()?, median(times));
        let per_event = seconds / events as f64;
        let ratio = per_event / *first.get_or_insert(per_event);
        let (peak, page) = (peak_kib / 1024.0, size(&page)?);
        println!("| {ranks} | {events} | {input:.0} | {seconds:.1} | {ratio:.2} | {peak:.0} | {page:.2} |");
        fs::remove_dir_all(&folder)?;
    }
    Ok(())
}

/// Writes a profile as the runtime does. Its times are irregular, since those make the largest plots.
fn profile(folder: &Path, rank: u64, regions: u64) -> Result<PathBuf> {
    let path = folder.join(format!("rank{rank}.json"));
    let mut out = BufWriter::new(File::create(&path)?);
    let (host, process, clock) =
        (format!("node{}", rank / 8), 4000 + rank, 1_800_000_000_000_000 + 37 * rank);
    write!(
        out,
        r#"{{"displayTimeUnit":"ns","traceEvents":[
{{"ph":"M","name":"process_name","pid":1,"tid":0,"args":{{"name":"Rank {rank} on {host} (process {process})","job":"{host}:1:1","rank":{rank},"host":"{host}","process":{process},"program":"solver","beginningOfTime":{clock}}}}}"#
    )?;
    let mut now = 0;
    for region in 0..regions {
        let (line, noise) = (10 + 7 * (region % SOURCE_LINES), (region + 1) * (rank + 7919) * 48271 % 65521);
        let mut event = |category: &str, name: &str, pid: u32, more: &str, start: u64, duration: u64| {
            write!(
                out,
                r#",
{{"ph":"X","cat":"{category}","name":"{name}","pid":{pid},"tid":1,"args":{{"source":"solver.c:{line}",{more}}},"ts":{start}e-3,"dur":{duration}e-3}}"#
            )
        };
        let (copy, kernel) = (5000 + noise % 9973, 20_000 + 300 * line + noise);
        let (whole, variable) = (3000 + 2 * copy + kernel, r#""variable":"u[0:n]","bytes":65536"#);
        event("construct", "target", 1, r#""function":"step","bytes":131072"#, now, whole)?;
        event("copy", "to device u[0:n]", 2, variable, now + 1000, copy)?;
        event("kernel", &format!("step, line {line}"), 2, r#""bytes":0"#, now + 1500 + copy, kernel)?;
        event("copy", "from device u[0:n]", 2, variable, now + 2000 + copy + kernel, copy)?;
        now += whole + noise;
    }
    write!(
        out,
        r#",{{"ph":"i","cat":"process","name":"exit","pid":1,"tid":0,"ts":{now}e-3}}],"beginningOfTime":{clock}}}"#
    )?;
    out.flush()?;
    Ok(path)
}
