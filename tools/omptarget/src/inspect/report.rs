//! What `inspect` prints. The fields of these types are its JSON, which only ever grows.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::output::{BAD, CAUTION, GOOD, HEADING, Size, printable};

#[derive(Default, Serialize)]
pub struct Report {
    pub path: String,
    pub host: String,
    pub compilers: Vec<String>,
    pub generation: Option<Generation>,
    pub soname: Option<String>,
    /// `None` if it cannot be read.
    pub requires: Option<Vec<String>>,
    pub images: Vec<Image>,
    pub kernels: Vec<Kernel>,
    pub globals: Vec<Global>,
    pub devices: Vec<Device>,
    pub runnable: bool,
    pub error: Option<String>,
}

/// The releases of clang, and of flang, that call the runtime alike.
#[derive(Clone, Copy, Serialize)]
#[serde(into = "&str")]
pub enum Generation {
    From8,
    From12,
    From15,
    From19,
    From20,
}

impl From<Generation> for &str {
    fn from(generation: Generation) -> Self {
        match generation {
            Generation::From8 => "8-11",
            Generation::From12 => "12-14",
            Generation::From15 => "15-18",
            Generation::From19 => "19",
            Generation::From20 => "20+",
        }
    }
}

#[derive(Serialize)]
pub struct Image {
    pub target: Option<String>,
    pub architecture: Option<String>,
    pub bitcode: bool,
    pub size_bytes: u64,
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    pub function: Option<String>,
    pub line: Option<u32>,
}

#[derive(Serialize)]
pub struct Global {
    pub name: String,
    pub kind: GlobalKind,
    pub size_bytes: Option<u64>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GlobalKind {
    Variable,
    Reference,
    Indirect,
}

#[derive(Deserialize, Serialize)]
pub struct Device {
    pub number: usize,
    pub name: String,
    pub uid: String,
    pub plugin: String,
    pub image: usize,
    pub meets_requires: bool,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list =
            |items: &[String], empty: &str| if items.is_empty() { empty.into() } else { items.join(", ") };
        let unknown = || "unknown".to_owned();
        let facts = [
            ("File", format!("{} ({})", self.path, self.host)),
            ("Compiler", list(&self.compilers, "unknown")),
            ("Generation", self.generation.map_or_else(unknown, |it| format!("LLVM {}", <&str>::from(it)))),
            ("Needs", self.soname.clone().unwrap_or_else(|| "no libomptarget by name".into())),
            ("Requires", self.requires.as_ref().map_or_else(unknown, |clauses| list(clauses, "nothing"))),
        ];
        for (label, value) in facts {
            writeln!(f, "{HEADING}{label:12}{HEADING:#}{}", printable(&value))?;
        }
        section(f, "Kernels", self.kernels.iter())?;
        section(f, "Globals", self.globals.iter())?;
        section(
            f,
            "Images",
            self.images.iter().enumerate().map(|(index, image)| format!("{index}  {image}")),
        )?;
        section(f, "Devices", self.devices.iter())?;
        match &self.error {
            None => writeln!(f, "\n{GOOD}This machine can run it.{GOOD:#}"),
            Some(why) => writeln!(f, "\n{BAD}This machine cannot run it:{BAD:#} {why}"),
        }
    }
}

fn section(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    mut rows: impl ExactSizeIterator<Item: fmt::Display>,
) -> fmt::Result {
    if rows.len() > 0 {
        writeln!(f, "\n{HEADING}{title}{HEADING:#} ({})", rows.len())?;
    }
    rows.try_for_each(|row| writeln!(f, "  {row}"))
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.function.as_ref().zip(self.line) {
            Some((function, line)) => write!(f, "{}, line {line}", printable(function)),
            None => f.write_str(&printable(&self.name)),
        }
    }
}

impl fmt::Display for Global {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.name))?;
        match self.kind {
            GlobalKind::Variable => self.size_bytes.map_or(Ok(()), |size| write!(f, ", {}", Size(size))),
            GlobalKind::Reference => f.write_str(", reached through a pointer"),
            GlobalKind::Indirect => f.write_str(", called indirectly"),
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.target.as_deref().unwrap_or("unusable"))?;
        self.architecture.iter().try_for_each(|name| write!(f, " {}", printable(name)))?;
        write!(f, "{}, {}", if self.bitcode { " bitcode" } else { "" }, Size(self.size_bytes))?;
        self.error.iter().try_for_each(|why| write!(f, ": {CAUTION}does not run here{CAUTION:#}: {why}"))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}, with image {}", self.number, self.name, self.image)?;
        if !self.meets_requires {
            write!(f, ": {CAUTION}it reaches only pinned and managed host memory{CAUTION:#}")?;
        }
        Ok(())
    }
}
