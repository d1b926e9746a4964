//! How to build and run for an architecture, which may not be this machine's.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::architecture::Architecture;
use crate::command::{Run, cargo};
use crate::debian::ensure_program;
use crate::{conda, target_dir, toolchains};

/// The newest Rust for which conda-forge has the standard library of every architecture.
const CROSS_RUST: &str = "1.93.1";

/// The C compiler that links for it: `CC` for this machine, else Debian's cross compiler.
pub fn linker(architecture: Architecture) -> Result<Command> {
    if architecture == Architecture::NATIVE {
        return Ok(compiler_named(&env::var("CC").unwrap_or_default()));
    }
    foreign_linker(architecture).map(Command::new)
}

/// As for make, `CC` may be several words, such as `ccache gcc` or `gcc -pthread`.
fn compiler_named(text: &str) -> Command {
    if Path::new(text).is_file() {
        return Command::new(text);
    }
    let mut words = text.split_whitespace();
    let mut compiler = Command::new(words.next().unwrap_or("cc"));
    compiler.args(words);
    compiler
}

fn foreign_linker(architecture: Architecture) -> Result<PathBuf> {
    match env::var_os(linker_variable(architecture)) {
        Some(given) => Ok(given.into()),
        None => ensure_gnu_compiler(architecture, "gcc"),
    }
}

fn linker_variable(architecture: Architecture) -> String {
    format!("CARGO_TARGET_{}_LINKER", architecture.rust_triple().replace('-', "_").to_uppercase())
}

/// Debian's cross `gcc` or `g++`, which brings that language's libraries.
pub fn ensure_gnu_compiler(architecture: Architecture, name: &str) -> Result<PathBuf> {
    let triple = architecture.gnu_triple();
    let compiler = format!("{name}-{}", triple.replace('_', "-"));
    let libc = format!("libc6-dev-{}-cross", architecture.debian_name());
    ensure_program(&format!("{triple}-{name}"), &[&compiler, &libc])
}

/// `cargo build` for it, and the folder in which each profile's folder appears.
pub fn cargo_build(architecture: Architecture) -> Result<(Command, PathBuf)> {
    let mut build = cargo(&["build", "--locked"]);
    if architecture == Architecture::NATIVE {
        return Ok((build, target_dir()));
    }
    // Apart, since another rustc would make cargo build every macro and build script again.
    let (triple, folder) = (architecture.rust_triple(), target_dir().join("cross"));
    build.args(["--target", &triple, "--target-dir"]).arg(&folder);
    build.env(linker_variable(architecture), foreign_linker(architecture)?);
    let library = Command::new("rustc").args(["--print", "target-libdir", "--target", &triple]).capture()?;
    if !Path::new(library.trim()).exists() {
        let rustc = cross_rustc().with_context(|| format!("rustc has no standard library for {triple}"))?;
        build.env("RUSTC", rustc);
    }
    Ok((build, folder.join(triple)))
}

fn cross_rustc() -> Result<PathBuf> {
    let folder = toolchains()?.join("conda/rust");
    let libraries = Architecture::ALL.map(|each| format!("rust-std-{}={CROSS_RUST}", each.rust_triple()));
    // Its only other dependency is conda-forge's gcc.
    let rust = ["--no-deps", &format!("rust={CROSS_RUST}")];
    conda::ensure_environment(&folder, &[&rust[..], &libraries.each_ref().map(String::as_str)].concat())?;
    Ok(folder.join("bin/rustc"))
}

/// The command that runs its programs here.
pub fn ensure_emulator(architecture: Architecture) -> Result<String> {
    let qemu = ensure_program(&format!("qemu-{architecture}"), &["qemu-user"])?;
    Ok(format!("{} -L /usr/{}", qemu.display(), architecture.gnu_triple()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn cc_may_have_arguments_or_be_empty() {
        let words = |text| format!("{:?}", super::compiler_named(text));
        assert_eq!(words("ccache  gcc -pthread"), r#""ccache" "gcc" "-pthread""#);
        assert_eq!(words(""), r#""cc""#);
    }
}
