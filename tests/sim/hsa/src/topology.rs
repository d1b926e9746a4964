//! The agents, one CPU and the GPUs of `SIM_AGENTS`, and their memory pools.

use std::sync::{Arc, LazyLock};

use sim_core::handles::Handle;
use sim_core::report::violation;
use sim_core::settings;
use sim_core::twin::{Executor, Reach};

pub const MAX_WORKGROUP_SIZE: u32 = 1024;
pub const GROUP_SEGMENT_BYTES: u32 = 64 << 10;
pub const QUEUE_SIZES: std::ops::RangeInclusive<u32> = 64..=0x2_0000;

/// A processor with its features, such as `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target(pub String);

impl Target {
    pub fn processor(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }

    fn features(&self) -> impl Iterator<Item = &str> {
        self.0.split(':').skip(1)
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features().any(|own| own == feature)
    }

    /// Code that does not mention a feature runs with it on or off.
    pub fn runs(&self, code: &Self) -> bool {
        self.processor() == code.processor() && code.features().all(|feature| self.has(feature))
    }
}

pub struct Gpu {
    pub target: Target,
    pub is_apu: bool,
    pub executor: Arc<Executor>,
}

fn parse_gpu(text: &str) -> Option<(Target, bool)> {
    let name = text.strip_suffix(":apu");
    let target = Target(name.unwrap_or(text).into());
    let known = |feature| ["sramecc+", "sramecc-", "xnack+", "xnack-"].contains(&feature);
    let valid = target.processor().starts_with("gfx") && target.features().all(known);
    valid.then_some((target, name.is_some()))
}

pub static GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    let gpu = |(index, (target, is_apu)): (usize, (Target, bool))| {
        let reach = if target.has("xnack+") { Reach::Host } else { Reach::Granted };
        Gpu { target, is_apu, executor: Executor::new(index, reach) }
    };
    settings::gpus("SIM_AGENTS", "gfx90a:sramecc+:xnack-", parse_gpu)
        .into_iter()
        .enumerate()
        .map(gpu)
        .collect()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Cpu,
    Gpu(usize),
}

impl Agent {
    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Cpu].into_iter().chain((0..GPUS.len()).map(Self::Gpu))
    }

    pub fn from_handle(handle: Handle) -> Self {
        Self::all()
            .find(|agent| agent.handle() == handle)
            .unwrap_or_else(|| violation(format!("{handle:#x} is no agent")))
    }

    pub fn node(self) -> u32 {
        self.gpu().map_or(0, |gpu| gpu as u32 + 1)
    }

    /// Those of its ISA and its pools follow it.
    pub fn handle(self) -> Handle {
        0xA0_0000 + 0x100 * u64::from(self.node())
    }

    pub fn isa(self) -> Handle {
        self.handle() + 1
    }

    pub fn gpu(self) -> Option<usize> {
        if let Self::Gpu(gpu) = self { Some(gpu) } else { None }
    }

    pub fn pools(self) -> impl Iterator<Item = Pool> {
        let kinds: &[PoolKind] = match self {
            Self::Cpu => &[PoolKind::Fine, PoolKind::Arguments, PoolKind::Coarse],
            Self::Gpu(_) => &[PoolKind::Coarse, PoolKind::Group],
        };
        kinds.iter().map(move |&kind| Pool { agent: self, kind })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    Fine,
    Arguments,
    Coarse,
    Group,
}

#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub agent: Agent,
    pub kind: PoolKind,
}

impl Pool {
    pub fn from_handle(handle: Handle) -> Self {
        let pool = Agent::all().flat_map(Agent::pools).find(|pool| pool.handle() == handle);
        pool.unwrap_or_else(|| violation(format!("{handle:#x} is no memory pool")))
    }

    pub fn handle(self) -> Handle {
        self.agent.handle() + 0x10 + self.kind as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_where_its_processor_and_named_features_agree() {
        let (gpu, is_apu) = parse_gpu("gfx942:sramecc+:xnack-:apu").unwrap();
        let runs = |code: &str| gpu.runs(&Target(code.into()));
        assert!(is_apu && runs("gfx942") && runs("gfx942:xnack-") && runs("gfx942:sramecc+:xnack-"));
        assert!(!runs("gfx90a") && !runs("gfx942:xnack+") && !runs("gfx942:sramecc-:xnack-"));
    }

    #[test]
    fn a_mistyped_agent_is_refused() {
        assert_eq!((parse_gpu("sm_90"), parse_gpu("gfx90a:xnack")), (None, None));
    }
}
