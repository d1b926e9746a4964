//! The calls that this runtime refuses. They are exported so that, when it is preloaded, they do
//! not reach a copy of LLVM's that has seen no registration.

use std::ffi::c_int;

use crate::observe::report;

macro_rules! refuse {
    ($feature:literal: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            report::fatal(concat!(stringify!($name), ": this runtime does not support ", $feature, "; use LLVM's libomptarget for that"))
        }
    )*};
}

refuse!("recording and replaying kernels": __tgt_activate_record_replay __tgt_target_kernel_replay);
refuse!("CUDA or HIP programs built with -foffload-via-llvm": llvmLaunchKernel __llvmPushCallConfiguration __llvmPopCallConfiguration);

/// AMD's compilers call this before a kernel with their own form of reduction, which cannot be launched here.
#[unsafe(no_mangle)]
extern "C" fn ompx_get_team_procs() -> c_int {
    report::fatal(
        "ompx_get_team_procs: this runtime does not support the reductions of AMD's compilers; \
                   build with -fno-openmp-target-xteam-reduction",
    )
}
