//! Finds the cases and reads the directives in their comments.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use xtask::files::sorted_entries;
use xtask::recipe::Device;
use xtask::releases::RELEASES;

/// The folder that `$TESTS` names.
pub const TESTS: &str = env!("CARGO_MANIFEST_DIR");
/// The variables that name a compiler, each with its driver.
pub const COMPILERS: [(&str, &str); 3] = [("CC", "clang"), ("CXX", "clang++"), ("FC", "flang")];
/// Each language's file ending, compiler and comment mark.
const LANGUAGES: [(&str, &str, &str); 3] = [("c", "CC", "//"), ("cpp", "CXX", "//"), ("f90", "FC", "!")];
const SINGLE_DIRECTIVES: [&str; 5] = ["CLANG", "DEVICES", "GPUS", "MISTAKE", "SECONDS"];
const REPEATABLE_DIRECTIVES: [&str; 5] = ["BUILD", "EXCEPT", "NEEDS", "RUN", "SIMULATED"];

pub struct Case {
    /// `group::file_stem`.
    pub name: String,
    pub group: String,
    pub source: PathBuf,
    releases: Vec<u32>,
    pub devices: Vec<Device>,
    /// Releases that cannot build it for one kind of device.
    exceptions: Vec<(Device, u32)>,
    /// How many GPUs it uses.
    pub gpus: usize,
    pub builds: Vec<String>,
    pub runs: Vec<String>,
    /// Further runs, which make sense only on a simulated GPU.
    pub simulated: Vec<String>,
    /// The kinds of error that it makes on purpose, and that the checker has to find.
    pub mistake: Option<String>,
    /// The limit on each run.
    pub limit: Duration,
    /// Programs, each with the Debian package that has it.
    pub needs: Vec<(String, String)>,
}

impl Case {
    pub fn read(group: &str, source: &Path) -> Result<Self> {
        let (_, compiler, mark) = language_of(source).context("it is in no known language")?;
        let releases = match group {
            _ if compiler == "FC" => "22",
            "mapping" | "api" => "14..",
            "generations" => "8..",
            _ => "14 15 16 19 22",
        };
        let devices = match group {
            "mapping" | "api" => "host cuda amdgpu virtual",
            "gpu" => "cuda amdgpu",
            "virtual" => "virtual",
            _ => "host",
        };
        let text = fs::read_to_string(source)?;
        let stated = directives_in(&text, mark)?;
        let directives = |name: &str| -> Vec<String> {
            stated.iter().filter(|(own, _)| *own == name).map(|&(_, value)| value.into()).collect()
        };
        let or = |name: &str, default: &str| {
            Some(directives(name)).filter(|found| !found.is_empty()).unwrap_or_else(|| vec![default.into()])
        };
        let need = |need: &String| {
            let (program, package) = need.split_once(' ').context("NEEDS takes a program and a package")?;
            Ok((program.into(), package.trim().into()))
        };
        let exception = |word: &str| {
            let (device, release) = word.split_once(':').context("EXCEPT takes words such as cuda:14")?;
            let release = release.parse()?;
            Ok(devices_named(device)?.into_iter().map(|device| (device, release)).collect())
        };
        let simulated = directives("SIMULATED");
        let devices =
            or("DEVICES", devices)[0].split_whitespace().map(devices_named).collect::<Result<Vec<_>>>();
        let mut devices = devices?.concat();
        if devices.contains(&Device::Host) && matches!(group, "mapping" | "api" | "cross") {
            devices.extend(Device::all().filter(|device| matches!(device, Device::Foreign(_))));
        }
        let runs = if simulated.is_empty() { or("RUN", "./a") } else { directives("RUN") };
        let is_always_run = !runs.is_empty() || devices.iter().all(|device| device.is_simulated());
        ensure!(is_always_run, "with SIMULATED and no RUN, it would run nothing on the other devices");
        Ok(Self {
            name: format!("{group}::{}", source.file_stem().context("no name")?.display()),
            group: group.into(),
            source: source.into(),
            releases: parse_releases(&or("CLANG", releases)[0])?,
            devices,
            exceptions: directives("EXCEPT")
                .join(" ")
                .split_whitespace()
                .map(exception)
                .collect::<Result<Vec<Vec<_>>>>()?
                .concat(),
            gpus: or("GPUS", "1")[0].parse().context("GPUS takes a number")?,
            builds: or("BUILD", &format!("${compiler} -O1 $SRC -o a")),
            runs,
            simulated,
            mistake: directives("MISTAKE").pop(),
            limit: Duration::from_secs(or("SECONDS", "30")[0].parse().context("SECONDS takes a number")?),
            needs: directives("NEEDS").iter().map(need).collect::<Result<_>>()?,
        })
    }

    /// The releases that build it for a kind of device. There are none for a kind that it is not for.
    pub fn releases_for(&self, device: Device) -> impl Iterator<Item = u32> {
        self.releases.iter().copied().filter(move |&release| {
            self.devices.contains(&device)
                && device.is_built_by(release)
                && !self.exceptions.contains(&(device, release))
        })
    }

    fn mentions(&self, text: &str) -> bool {
        self.builds.iter().chain(&self.runs).chain(&self.simulated).any(|line| line.contains(text))
    }

    pub fn uses_flang(&self) -> bool {
        self.mentions("$FC")
    }

    /// The releases that its commands name outright, as in `$CC14` or `$STOCK14`.
    pub fn named_releases(&self) -> impl Iterator<Item = u32> {
        RELEASES.filter(|release| {
            ["CC", "CXX", "STOCK"].iter().any(|name| self.mentions(&format!("{name}{release}")))
        })
    }
}

/// The name and value of each comment such as `// RUN: ./a`. One that would be ignored is an error.
fn directives_in<'t>(text: &'t str, mark: &str) -> Result<Vec<(&'t str, &'t str)>> {
    let directive = |line: &'t str| {
        let (name, value) = line.trim_start().strip_prefix(mark)?.trim_start().split_once(':')?;
        let is_name = !name.is_empty() && name.bytes().all(|letter| letter.is_ascii_uppercase());
        is_name.then_some((name, value.trim()))
    };
    let all: Vec<_> = text.lines().filter_map(directive).collect();
    for (name, _) in all.iter().filter(|(name, _)| !REPEATABLE_DIRECTIVES.contains(name)) {
        ensure!(SINGLE_DIRECTIVES.contains(name), "{name} is no directive");
        ensure!(all.iter().filter(|(other, _)| other == name).count() == 1, "{name} cannot repeat");
    }
    Ok(all)
}

/// `virtual` stands for both levels of optimisation.
fn devices_named(word: &str) -> Result<Vec<Device>> {
    Ok(if word == "virtual" { Device::VIRTUAL.into() } else { vec![word.parse()?] })
}

fn language_of(source: &Path) -> Option<(&'static str, &'static str, &'static str)> {
    LANGUAGES.into_iter().find(|(ending, ..)| source.extension().is_some_and(|own| own == *ending))
}

/// Each word is a release, or a range: `13..16` includes 16, and `13..` has no end.
pub fn parse_releases(list: &str) -> Result<Vec<u32>> {
    let known = |word: &str| {
        let release = word.parse().ok().filter(|release| RELEASES.contains(release));
        release.with_context(|| format!("{word:?} is not among the known releases, {RELEASES:?}"))
    };
    let mut releases = Vec::new();
    for word in list.split_whitespace() {
        let (first, last) = word.split_once("..").unwrap_or((word, word));
        releases.extend(known(first)?..=if last.is_empty() { *RELEASES.end() } else { known(last)? });
    }
    ensure!(!releases.is_empty(), "the list of releases is empty");
    Ok(releases)
}

/// Every source file in a folder of `tests/cases`, in order of name.
pub fn find_all() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for folder in sorted_entries(&Path::new(TESTS).join("cases"))?.iter().filter(|path| path.is_dir()) {
        let group = folder.file_name().context("no name")?.to_string_lossy();
        for source in sorted_entries(folder)? {
            if language_of(&source).is_some() {
                cases.push(Case::read(&group, &source).with_context(|| source.display().to_string())?);
            }
        }
    }
    Ok(cases)
}
