//! The device runtime that flang's kernels call.
//!
//! flang compiles for a CPU device as it does for a GPU: a kernel is the code of one team, and it calls
//! routines for its parallel regions and loops that libomp does not have. This module implements them on top
//! of libomp.

mod kernel;
mod league;
mod libomp;
mod loops;
mod parallel;
mod shape;
mod team;

use std::ffi::c_int;

pub use self::kernel::{FlangKernel, FlangKernels};
pub use self::libomp::connect;
use self::loops::Hints;
use omptarget_plugin::elf::Elf;

/// `None` if nothing in the image needs this runtime.
pub fn kernels(elf: &Elf) -> Option<FlangKernels> {
    let is_needed =
        elf.dynamic_symbols().any(|symbol| entry_point(symbol.name.to_bytes(), Hints::default()).is_some());
    is_needed.then(|| FlangKernels::of(elf))
}

/// The function that replaces an imported symbol in an image with [`FlangKernels`], if any.
pub fn replacement(name: &[u8], kernels: &FlangKernels) -> Option<*const ()> {
    entry_point(name, kernels.hints)
        .or_else(|| parallel::replacement(name))
        .or_else(|| team::replacement(name))
}

/// The routines that only flang calls. The runtime exports these names, so that images link.
fn entry_point(name: &[u8], hints: Hints) -> Option<*const ()> {
    Some(match name {
        b"__kmpc_target_init" => start_team as _,
        b"__kmpc_target_deinit" => end_team as _,
        b"__kmpc_parallel_51" | b"__kmpc_parallel_60" => parallel::region as _,
        b"__kmpc_for_static_loop_4u" => hints.do_loop::<u32>(),
        b"__kmpc_for_static_loop_8u" => hints.do_loop::<u64>(),
        b"__kmpc_distribute_static_loop_4u" => loops::distribute_loop::<u32> as _,
        b"__kmpc_distribute_static_loop_8u" => loops::distribute_loop::<u64> as _,
        b"__kmpc_distribute_for_static_loop_4u" => loops::distribute_parallel_do_loop::<u32> as _,
        b"__kmpc_distribute_for_static_loop_8u" => loops::distribute_parallel_do_loop::<u64> as _,
        _ => return None,
    })
}

/// -1 tells the calling thread to run the team's code. No other thread enters a kernel here.
extern "C" fn start_team() -> c_int {
    -1
}

extern "C" fn end_team() {}
