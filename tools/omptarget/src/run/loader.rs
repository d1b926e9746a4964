//! The variables that make the dynamic loader choose this runtime.
//!
//! The loader takes a library that is already loaded under a soname before it searches any path. So
//! with the runtime and each forwarder preloaded, no RPATH and no later `dlopen` leads to LLVM's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::links;
use super::program::Program;
use crate::installation::RUNTIME;
use crate::output;

/// A shared ASan runtime insists on coming first, in case an earlier library replaces `malloc`. Ours do not.
const ASAN_OPTION: &str = "verify_asan_link_order=0";

/// `checker` is a further library to preload, from `folder`.
pub fn variables(
    folder: &Path,
    checker: Option<&Path>,
    program: Option<&Program>,
) -> Result<Vec<(&'static str, OsString)>> {
    let sonames = sonames_in(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let spelling = if links::loader_can_read(folder) { folder.into() } else { links::alias_of(folder)? };
    // The user's come first, as a sanitizer or a tool that wraps the runtime's functions has to.
    let mut preloads = users_preloads(folder);
    // The checker does replace `malloc`, and a sanitizer cannot start behind it.
    let sanitizers = program
        .into_iter()
        .flat_map(Program::needed)
        .filter(|name| name.contains("san.so") || name.starts_with("libclang_rt."));
    preloads.extend(sanitizers.filter(|_| checker.is_some()).map(PathBuf::from));
    preloads
        .extend(checker.map(|checker| spelling.join(checker)).filter(|checker| !preloads.contains(checker)));
    preloads.extend(sonames.iter().map(|soname| spelling.join(soname)));
    let mut variables = vec![
        ("LD_PRELOAD", env::join_paths(preloads)?),
        ("ASAN_OPTIONS", before_own("ASAN_OPTIONS", ASAN_OPTION.as_ref())),
    ];

    // A vendor's fork or a snapshot of LLVM has a soname such as `libomptarget.so.20.0git`.
    let mut needed = program.into_iter().flat_map(Program::needed).map(OsStr::new);
    if let Some(soname) = needed.find(|&name| is_runtime(name) && !sonames.iter().any(|known| known == name))
    {
        let holder = links::folder_with(soname, &folder.join(RUNTIME))?;
        variables.push(("LD_LIBRARY_PATH", before_own("LD_LIBRARY_PATH", holder.as_os_str())));
    }
    Ok(variables)
}

fn is_runtime(file_name: &OsStr) -> bool {
    let suffix = file_name.as_bytes().strip_prefix(RUNTIME.as_bytes());
    matches!(suffix, Some([] | [b'.', b'0'..=b'9', ..])) && !file_name.as_bytes().contains(&b'/')
}

/// The runtime's, then those of its forwarders.
fn sonames_in(folder: &Path) -> Result<Vec<OsString>> {
    let mut names = fs::read_dir(folder)?.map(|file| Ok(file?.file_name())).collect::<Result<Vec<_>>>()?;
    names.retain(|name| is_runtime(name));
    names.sort();
    Ok(names)
}

/// `LD_PRELOAD` without any offload runtime, which would take the place of ours.
fn users_preloads(own_folder: &Path) -> Vec<PathBuf> {
    let list = env::var_os("LD_PRELOAD").unwrap_or_default();
    let entries = list.as_bytes().split(|byte| b" :".contains(byte)).filter(|entry| !entry.is_empty());
    let (runtimes, others): (Vec<_>, Vec<_>) = entries
        .map(|entry| PathBuf::from(OsStr::from_bytes(entry)))
        .partition(|path| path.file_name().is_some_and(is_runtime));
    let is_own = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(own_folder));
    if let Some(other) = runtimes.iter().find(|path| !is_own(path)) {
        output::warning(format_args!("leaving {} out of LD_PRELOAD: it is another runtime", other.display()));
    }
    others
}

/// A list with colons: `first`, then what the variable holds now.
fn before_own(variable: &str, first: &OsStr) -> OsString {
    match env::var_os(variable).filter(|own| !own.is_empty()) {
        Some(own) if own.as_bytes().starts_with(first.as_bytes()) => own,
        Some(own) => [first, &own].join(":".as_ref()),
        None => first.into(),
    }
}
