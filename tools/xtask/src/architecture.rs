//! The CPUs that the runtime is built for, and what each tool calls them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};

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
