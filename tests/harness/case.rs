//! Finds the cases and reads the directives in their comments.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use xtask::files::sorted_entries;
use xtask::recipe::Device;
use xtask::toolchain::RELEASES;

/// The folder that `$TESTS` names.
pub const TESTS: &str = env!("CARGO_MANIFEST_DIR");
/// The variables that name a compiler, each with its driver.
pub const COMPILERS: [(&str, &str); 2] = [("CC", "clang"), ("CXX", "clang++")];
const DEFAULT_RELEASES: &str = "14 15 16 19 22";

pub struct Case {
    /// `group::file_stem`.
    pub name: String,
    pub group: String,
    pub source: PathBuf,
    pub releases: Vec<u32>,
    pub devices: Vec<Device>,
    /// How many GPUs it uses.
    pub gpus: usize,
    pub builds: Vec<String>,
    pub runs: Vec<String>,
    /// Further runs, which make sense only on a simulated GPU.
    pub simulated: Vec<String>,
    /// The limit on each run.
    pub limit: Duration,
    /// Programs, each with the Debian package that has it.
    pub needs: Vec<(String, String)>,
}

impl Case {
    pub fn read(group: &str, source: &Path) -> Result<Self> {
        let compiler = if source.extension().is_some_and(|ending| ending == "cpp") { "CXX" } else { "CC" };
        let devices = match group {
            "mapping" | "api" => "host cuda amdgpu",
            "gpu" => "cuda amdgpu",
            _ => "host",
        };
        let text = fs::read_to_string(source)?;
        let directives = |name: &str| -> Vec<String> {
            let value = |line: &str| {
                let comment = line.trim_start().strip_prefix("//")?.trim_start();
                Some(comment.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned())
            };
            text.lines().filter_map(value).collect()
        };
        let or = |name: &str, default: &str| {
            Some(directives(name)).filter(|found| !found.is_empty()).unwrap_or_else(|| vec![default.into()])
        };
        let need = |need: &String| {
            let (program, package) = need.split_once(' ').context("NEEDS takes a program and a package")?;
            Ok((program.into(), package.trim().into()))
        };
        let simulated = directives("SIMULATED");
        Ok(Self {
            name: format!("{group}::{}", source.file_stem().context("no name")?.display()),
            group: group.into(),
            source: source.into(),
            releases: parse_releases(&or("CLANG", DEFAULT_RELEASES)[0])?,
            devices: or("DEVICES", devices)[0].split_whitespace().map(str::parse).collect::<Result<_>>()?,
            gpus: or("GPUS", "1")[0].parse().context("GPUS takes a number")?,
            builds: or("BUILD", &format!("${compiler} -O1 $SRC -o a")),
            runs: if simulated.is_empty() { or("RUN", "./a") } else { directives("RUN") },
            simulated,
            limit: Duration::from_secs(or("SECONDS", "30")[0].parse().context("SECONDS takes a number")?),
            needs: directives("NEEDS").iter().map(need).collect::<Result<_>>()?,
        })
    }

    /// The releases that its commands name outright, as in `$CC14`.
    pub fn named_releases(&self) -> impl Iterator<Item = u32> {
        RELEASES.into_iter().filter(|release| {
            let mut commands = self.builds.iter().chain(&self.runs).chain(&self.simulated);
            commands.any(|line| COMPILERS.iter().any(|(name, _)| line.contains(&format!("{name}{release}"))))
        })
    }
}

pub fn parse_releases(list: &str) -> Result<Vec<u32>> {
    let known = |word: &str| {
        let release = word.parse().ok().filter(|release| RELEASES.contains(release));
        release.with_context(|| format!("{word:?} is not among the known releases, {RELEASES:?}"))
    };
    ensure!(!list.trim().is_empty(), "the list of releases is empty");
    list.split_whitespace().map(known).collect()
}

/// Every C or C++ file in a folder of `tests/cases`, in order of name.
pub fn find_all() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for folder in sorted_entries(&Path::new(TESTS).join("cases"))?.iter().filter(|path| path.is_dir()) {
        let group = folder.file_name().context("no name")?.to_string_lossy();
        for source in sorted_entries(folder)? {
            if source.extension().is_some_and(|ending| ending == "c" || ending == "cpp") {
                cases.push(Case::read(&group, &source).with_context(|| source.display().to_string())?);
            }
        }
    }
    Ok(cases)
}
