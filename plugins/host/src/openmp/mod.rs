//! OpenMP inside a region.
//!
//! A CPU image calls libomp, which takes it for more host code: it would join the team that launched it, and get
//! at most one team for each core. flang's images also call routines that only GPUs have. So an image's imports
//! are bound to this module, which keeps the threads, barriers, tasks and locks of libomp.

mod clang;
mod cores;
mod flang;
mod helpers;
mod league;
mod libomp;
mod parallel;
mod partner;
mod per_process;
mod reduction;
pub mod region;
mod routines;
mod schedule;
mod shape;
mod team;

use std::ffi::CStr;

use omptarget_plugin::elf::Elf;

pub use self::helpers::note_host_code;
pub use self::league::run_flang_kernel;
pub use self::libomp::connect;

/// Intel's compilers divide loops with these, which know only libomp's own teams.
const LIBOMP_TEAMS_ONLY: [&[u8]; 3] =
    [b"__kmpc_dist_for_static_init", b"__kmpc_team_static_init", b"__kmpc_dist_dispatch_init"];
/// In PyOMP's kernels, each team that ends clears the arrays of all. They rely on libomp's default of one team.
const PYOMP_KERNEL: &[u8] = b"__omp_offload_numba_";

/// How one image uses OpenMP.
#[derive(Clone, Copy)]
pub struct Imports {
    hints: flang::Hints,
    pub has_tasks: bool,
}

impl Imports {
    /// `None` if the image imports nothing that this module replaces.
    pub fn of(elf: &Elf) -> Option<Self> {
        let names: Vec<&CStr> = elf.imports().map(|import| import.name).collect();
        let imports =
            Self { hints: flang::Hints::of(&names), has_tasks: names.contains(&c"__kmpc_omp_task_alloc") };
        let names = || names.iter().map(|name| name.to_bytes());
        let needs_libomp = names().any(|name| LIBOMP_TEAMS_ONLY.iter().any(|start| name.starts_with(start)))
            || elf.dynamic_symbols().any(|symbol| symbol.name.to_bytes().starts_with(PYOMP_KERNEL));
        (!needs_libomp && names().any(|name| imports.replacement(name).is_some())).then_some(imports)
    }

    /// The function that replaces an imported symbol, if any.
    pub fn replacement(self, name: &[u8]) -> Option<*const ()> {
        clang::replacement(name)
            .or_else(|| flang::replacement(name, self.hints))
            .or_else(|| reduction::replacement(name))
            .or_else(|| routines::replacement(name))
    }
}
