//! Finds a clang that can read the bitcode.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use omptarget_plugin::Fault;

use super::job::run;
use super::settings::settings;
use crate::Result;

/// How many later releases are looked for by name.
const LATER_RELEASES: u32 = 16;

/// On `PATH`, unless the name has a folder.
pub fn find_program(name: impl AsRef<Path>) -> Option<PathBuf> {
    let name = name.as_ref();
    if name.components().count() > 1 {
        return name.is_file().then(|| name.into());
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// Best first: the user's choice alone, or else the release that wrote the bitcode.
pub fn candidates(release: u32) -> Vec<PathBuf> {
    if let Some(chosen) = &settings().compiler {
        return find_program(chosen).into_iter().collect();
    }
    let numbered = |release| format!("clang-{release}");
    let later = (1..=LATER_RELEASES).map(|more| numbered(release.saturating_add(more)));
    [numbered(release), "clang".into()].into_iter().chain(later).filter_map(find_program).collect()
}

/// Changes when the program is replaced.
pub fn identity(program: &Path) -> String {
    let file = fs::metadata(program).map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
    format!("{:?} {:?}", fs::canonicalize(program).ok(), file.ok())
}

pub fn first_that_reads(release: u32, candidates: &[PathBuf]) -> Result<&Path> {
    let mut found = String::new();
    for clang in candidates {
        let version = run(Command::new(clang).arg("-dumpversion")).unwrap_or_default();
        if version.split('.').next().and_then(|major| major.parse::<u32>().ok()) >= Some(release) {
            return Ok(clang);
        }
        found += &format!(
            " {} is {},",
            clang.display(),
            if version.is_empty() { "no clang" } else { version.trim() }
        );
    }
    if candidates.is_empty() {
        found = settings()
            .compiler
            .as_ref()
            .map_or(" there is none on PATH,".into(), |it| format!(" there is no {},", it.display()));
    }
    Err(Fault::other(format_args!(
        "its bitcode needs clang {release} or later, and{found} so install one (Debian's clang-{release}), or name \
         it in LIBOMPTARGET_JIT_COMPILER"
    )))
}
