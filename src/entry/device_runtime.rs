//! Names that the device code of flang and of clang 23 needs, and that libomp lacks.
//!
//! They are exported only so that an image links. The host plugin binds each device's copy of an
//! image to routines of its own, so a call arrives here only if something else has loaded the image.

use crate::observe::report;

macro_rules! placeholders {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> ! {
            called_outside_host_plugin(stringify!($name))
        }
    )*};
}

placeholders! {
    __kmpc_target_init __kmpc_target_deinit
    __kmpc_parallel_51 __kmpc_parallel_60
    __kmpc_for_static_loop_4u __kmpc_for_static_loop_8u
    __kmpc_distribute_static_loop_4u __kmpc_distribute_static_loop_8u
    __kmpc_distribute_for_static_loop_4u __kmpc_distribute_for_static_loop_8u
    __omptarget_next_iterations
    __llvm_omp_indirect_call_lookup
}

fn called_outside_host_plugin(name: &str) -> ! {
    report::fatal(format_args!(
        "device code called {name}, which only omptarget's own host plugin supplies, but another plugin has loaded its image"
    ))
}
