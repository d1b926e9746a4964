//! The device runtime that flang's kernels call.
//!
//! flang compiles for a CPU device as for a GPU: a kernel is the code of one team, and it leaves its
//! parallel regions and loops to routines that libomp lacks. These are those routines, on top of libomp.

mod league;
mod libomp;
mod loops;
mod parallel;
mod shape;
mod team;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Launch;
use omptarget_plugin::elf::Elf;

use self::shape::Style;

/// Bits of a kernel's handle that no address of user code has.
const IS_FLANG: usize = 1 << 63;
const IS_ONE_PARALLEL_REGION: usize = 1 << 62;

/// Where a kernel environment has its execution mode, and the bit for code that one thread runs.
const MODE: usize = 2;
const GENERIC_MODE: u8 = 1;

/// flang's kernels in an image, which may hold clang's too.
pub struct Kernels(BTreeMap<Vec<u8>, Style>);

impl Kernels {
    /// `None` if nothing in the image needs this runtime.
    pub fn of(elf: &Elf) -> Option<Self> {
        elf.dynamic_symbols().find_map(|symbol| entry_point(symbol.name.to_bytes()))?;
        let kernels = elf.dynamic_symbols().filter_map(|environment| {
            let name = environment.name.to_bytes().strip_suffix(b"_kernel_environment")?;
            let mode = elf.initial_value(&environment.symbol)?.get(MODE)?;
            let style = if mode & GENERIC_MODE == 0 { Style::OneParallelRegion } else { Style::General };
            Some((name.to_vec(), style))
        });
        Some(Self(kernels.collect()))
    }

    /// Must come before the image is loaded.
    pub fn prepare(&self) -> Result<(), Box<Fault>> {
        libomp::connect()
    }

    /// The handle for the kernel at `address`, which for clang's is that address.
    pub fn handle(&self, name: &CStr, address: usize) -> usize {
        match self.0.get(name.to_bytes()) {
            Some(Style::General) => address | IS_FLANG,
            Some(Style::OneParallelRegion) => address | IS_FLANG | IS_ONE_PARALLEL_REGION,
            None => address,
        }
    }
}

#[inline(always)]
pub fn owns(handle: usize) -> bool {
    handle & IS_FLANG != 0
}

/// Calls `run` with the kernel's address, once for each team.
pub fn launch(launch: &Launch, run: impl Fn(usize) + Sync) {
    let style =
        if launch.kernel & IS_ONE_PARALLEL_REGION == 0 { Style::General } else { Style::OneParallelRegion };
    let address = launch.kernel & !(IS_FLANG | IS_ONE_PARALLEL_REGION);
    league::run(style, &launch.geometry, &|| run(address));
}

/// What an image with [`Kernels`] gets in place of an import.
pub fn replacement(name: &[u8]) -> Option<*const ()> {
    entry_point(name).or_else(|| parallel::replacement(name)).or_else(|| team::replacement(name))
}

/// The routines that only flang calls. The runtime exports these names, so that images link.
fn entry_point(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        b"__kmpc_target_init" => start_team as _,
        b"__kmpc_target_deinit" => end_team as _,
        b"__kmpc_parallel_51" | b"__kmpc_parallel_60" => parallel::region as _,
        b"__kmpc_for_static_loop_4u" => loops::among_threads::<u32> as _,
        b"__kmpc_for_static_loop_8u" => loops::among_threads::<u64> as _,
        b"__kmpc_distribute_static_loop_4u" => loops::among_teams::<u32> as _,
        b"__kmpc_distribute_static_loop_8u" => loops::among_teams::<u64> as _,
        b"__kmpc_distribute_for_static_loop_4u" => loops::among_both::<u32> as _,
        b"__kmpc_distribute_for_static_loop_8u" => loops::among_both::<u64> as _,
        _ => return None,
    })
}

/// Tells the caller that it is the thread that runs the team's code: no other enters a kernel here.
extern "C" fn start_team() -> c_int {
    -1
}

extern "C" fn end_team() {}
