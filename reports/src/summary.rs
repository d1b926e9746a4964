//! The summary: what each source line has cost.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Process, symbols};

/// Changes only if a field changes its meaning.
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub version: u32,
    #[serde(flatten)]
    pub process: Process,
    /// `Some(false)` while the process runs, and so for ever if it is killed.
    pub finished: Option<bool>,
    /// From when the runtime was loaded, or the process was forked.
    pub wall_nanoseconds: Option<u64>,
    /// Starting drivers, opening devices and loading images. It is in no line's time.
    pub startup_nanoseconds: Option<u64>,
    pub total: Cost,
    pub devices: Vec<Device>,
    /// The constructs that have begun and not ended. They are not in `lines` or `total`.
    #[serde(default)]
    pub running: Vec<Running>,
    /// The longest first.
    pub lines: Vec<Line>,
}

/// Which directive or routine.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    /// Such as `target`, `target data`, `update` or `omp_target_memcpy`.
    pub construct: String,
    /// The symbol of a region that has no line. Without `-g`, only this tells regions apart.
    pub kernel: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Line {
    #[serde(flatten)]
    pub site: Site,
    #[serde(flatten)]
    pub cost: Cost,
    /// What it has copied, the most bytes first.
    #[serde(default)]
    pub variables: Vec<Variable>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    #[serde(flatten)]
    pub site: Site,
    pub nanoseconds: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Variable {
    /// The list item as the program spells it, if the compiler has told.
    pub name: Option<String>,
    pub to_device: Volume,
    pub from_device: Volume,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Device {
    pub device: u32,
    pub peak_bytes: u64,
}

/// How often, and how many bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    pub count: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    pub calls: u64,
    /// The whole constructs, as the host sees them.
    pub nanoseconds: u64,
    /// Parts of `nanoseconds`. A summary without `wall_nanoseconds` does not have them.
    #[serde(default)]
    pub kernel_nanoseconds: u64,
    #[serde(default)]
    pub copy_nanoseconds: u64,
    pub kernels: u64,
    pub to_device: Volume,
    pub from_device: Volume,
    pub between_devices: Volume,
    pub allocations: Volume,
}

/// Such as `heat.c:19 target in sweep`.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The folder is the same for most lines, and would push the rest off the screen.
        match (self.file.as_ref().and_then(|path| path.rsplit('/').next()), self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line} ")?,
            (None, Some(line)) => write!(f, "line {line} ")?,
            (_, None) => {}
        }
        f.write_str(&self.construct)?;
        let within = self.kernel.as_deref().map(symbols::kernel_label).or_else(|| self.function.clone());
        within.map_or(Ok(()), |within| write!(f, " in {within}"))
    }
}

impl Cost {
    /// The rest of the time: the table, allocation, and waiting for other threads.
    pub fn runtime_nanoseconds(&self) -> u64 {
        self.nanoseconds.saturating_sub(self.kernel_nanoseconds).saturating_sub(self.copy_nanoseconds)
    }
}

impl AddAssign for Volume {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.nanoseconds = self.nanoseconds.saturating_add(other.nanoseconds);
        self.kernel_nanoseconds = self.kernel_nanoseconds.saturating_add(other.kernel_nanoseconds);
        self.copy_nanoseconds = self.copy_nanoseconds.saturating_add(other.copy_nanoseconds);
        self.kernels = self.kernels.saturating_add(other.kernels);
        self.to_device += other.to_device;
        self.from_device += other.from_device;
        self.between_devices += other.between_devices;
        self.allocations += other.allocations;
    }
}
