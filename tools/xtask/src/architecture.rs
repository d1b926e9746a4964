//! The CPUs that the runtime is built for, and how to build and run for one that is not this machine's.

use std::env;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Error, Result};

use crate::command::{Run, cargo};
use crate::debian::ensure_program;
use crate::toolchain::toolchains;
use crate::{conda, target_dir};

/// The newest Rust for which conda-forge has the standard library of every architecture here.
const CROSS_RUST: &str = "1.93.1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Architecture {
    X86_64,
    Aarch64,
    Ppc64le,
}

impl Architecture {
    pub const ALL: [Self; 3] = [Self::X86_64, Self::Aarch64, Self::Ppc64le];
    pub const NATIVE: Self = if cfg!(target_arch = "aarch64") {
        Self::Aarch64
    } else if cfg!(target_arch = "powerpc64") {
        Self::Ppc64le
    } else {
        Self::X86_64
    };

    /// The first part of its triples.
    fn cpu(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
            Self::Ppc64le => "powerpc64le",
        }
    }

    pub fn debian_name(self) -> &'static str {
        match self {
            Self::X86_64 => "amd64",
            Self::Aarch64 => "arm64",
            Self::Ppc64le => "ppc64el",
        }
    }

    /// LLVM's name for its host plugin.
    pub fn plugin_name(self) -> &'static str {
        if self == Self::Ppc64le { "ppc64" } else { self.cpu() }
    }

    /// What Debian calls its library folders and cross compilers.
    pub fn gnu_triple(self) -> String {
        format!("{}-linux-gnu", self.cpu())
    }

    pub fn rust_triple(self) -> String {
        format!("{}-unknown-linux-gnu", self.cpu())
    }

    pub fn clang_triple(self) -> String {
        if self == Self::X86_64 { "x86_64-pc-linux-gnu".into() } else { self.rust_triple() }
    }

    /// The C compiler that links for it: `CC` for this machine, else Debian's cross compiler.
    pub fn linker(self) -> Result<PathBuf> {
        if self == Self::NATIVE {
            return Ok(env::var_os("CC").unwrap_or_else(|| "cc".into()).into());
        }
        if let Some(given) = env::var_os(self.linker_variable()) {
            return Ok(given.into());
        }
        self.ensure_gnu_compiler("gcc")
    }

    /// Debian's cross `gcc` or `g++`, which brings that language's libraries.
    pub fn ensure_gnu_compiler(self, name: &str) -> Result<PathBuf> {
        let triple = self.gnu_triple();
        let packages = [
            format!("{name}-{}", triple.replace('_', "-")),
            format!("libc6-dev-{}-cross", self.debian_name()),
        ];
        ensure_program(&format!("{triple}-{name}"), &packages.each_ref().map(String::as_str))
    }

    fn linker_variable(self) -> String {
        format!("CARGO_TARGET_{}_LINKER", self.rust_triple().replace('-', "_").to_uppercase())
    }

    /// `cargo build` for it, and the folder in which each profile's folder appears.
    pub fn cargo_build(self) -> Result<(Command, PathBuf)> {
        let mut build = cargo(&["build", "--locked"]);
        if self == Self::NATIVE {
            return Ok((build, target_dir()));
        }
        // Apart, since another rustc would make cargo build every macro and build script again.
        let (triple, folder) = (self.rust_triple(), target_dir().join("cross"));
        build.args(["--target", &triple, "--target-dir"]).arg(&folder);
        build.env(self.linker_variable(), self.linker()?);
        let library =
            Command::new("rustc").args(["--print", "target-libdir", "--target", &triple]).capture()?;
        if !Path::new(library.trim()).exists() {
            let rustc =
                cross_rustc().with_context(|| format!("rustc has no standard library for {triple}"))?;
            build.env("RUSTC", rustc);
        }
        Ok((build, folder.join(triple)))
    }

    /// The command that runs its programs here.
    pub fn ensure_emulator(self) -> Result<String> {
        let qemu = ensure_program(&format!("qemu-{self}"), &["qemu-user"])?;
        Ok(format!("{} -L /usr/{}", qemu.display(), self.gnu_triple()))
    }
}

fn cross_rustc() -> Result<PathBuf> {
    let folder = toolchains()?.join("conda/rust");
    let libraries = Architecture::ALL.map(|each| format!("rust-std-{}={CROSS_RUST}", each.rust_triple()));
    // Its only other dependency is conda-forge's gcc.
    let rust = ["--no-deps", &format!("rust={CROSS_RUST}")];
    conda::ensure_environment(&folder, &[&rust[..], &libraries.each_ref().map(String::as_str)].concat())?;
    Ok(folder.join("bin/rustc"))
}

impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if *self == Self::Ppc64le { "ppc64le" } else { self.cpu() })
    }
}

impl FromStr for Architecture {
    type Err = Error;

    /// From Rust's triple.
    fn from_str(triple: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|architecture| architecture.rust_triple() == triple);
        found.with_context(|| format!("it is not one of {}", Self::ALL.map(Self::rust_triple).join(", ")))
    }
}
