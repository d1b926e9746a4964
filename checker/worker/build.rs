//! Exports the routines that the worker provides instead of the runtime, so that libomp and the images find
//! them, and the one that the virtual GPU's plugin looks for.

fn main() {
    for name in [
        "__tgt_get_num_devices",
        "omp_get_num_devices",
        "omp_get_initial_device",
        "omptarget_virtual_gpu_serve",
    ] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={name}");
    }
}
