//! Time, divided by what it was spent on.

use std::ops::{AddAssign, Index, IndexMut};

use omptarget_reports::summary::Cost;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Kernels,
    Copies,
    Runtime,
    /// The three above, from an old summary that does not tell them apart.
    Undivided,
    /// Constructs that had not ended when the process was last seen.
    Unfinished,
    Startup,
    Host,
}

impl Part {
    pub const ALL: [Self; 7] = [
        Self::Kernels,
        Self::Copies,
        Self::Runtime,
        Self::Undivided,
        Self::Unfinished,
        Self::Startup,
        Self::Host,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kernels => "kernels",
            Self::Copies => "copies",
            Self::Runtime => "runtime",
            Self::Undivided => "constructs",
            Self::Unfinished => "unfinished",
            Self::Startup => "start-up",
            Self::Host => "host code",
        }
    }
}

/// Nanoseconds for each part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Breakdown([u64; Part::ALL.len()]);

impl Breakdown {
    pub fn only(part: Part, nanoseconds: u64) -> Self {
        let mut breakdown = Self::default();
        breakdown[part] = nanoseconds;
        breakdown
    }

    /// The parts add up to the construct's time, even if the device has overlapped its work.
    pub fn of(cost: &Cost) -> Self {
        let mut breakdown = Self::only(Part::Kernels, cost.kernel_nanoseconds.min(cost.nanoseconds));
        breakdown[Part::Copies] = cost.copy_nanoseconds.min(cost.nanoseconds - breakdown[Part::Kernels]);
        breakdown[Part::Runtime] = cost.runtime_nanoseconds();
        breakdown
    }

    pub fn total(&self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }

    /// The time in constructs.
    pub fn offloading(&self) -> u64 {
        self.total().saturating_sub(self[Part::Startup]).saturating_sub(self[Part::Host])
    }

    pub fn mean(self, count: usize) -> Self {
        Self(self.0.map(|time| time / count.max(1) as u64))
    }

    /// Those that took any time.
    pub fn parts(self) -> impl Iterator<Item = (Part, u64)> {
        Part::ALL.into_iter().zip(self.0).filter(|&(_, time)| time > 0)
    }
}

impl Index<Part> for Breakdown {
    type Output = u64;

    fn index(&self, part: Part) -> &u64 {
        &self.0[part as usize]
    }
}

impl IndexMut<Part> for Breakdown {
    fn index_mut(&mut self, part: Part) -> &mut u64 {
        &mut self.0[part as usize]
    }
}

impl AddAssign for Breakdown {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(time, more)| *time = time.saturating_add(more));
    }
}
