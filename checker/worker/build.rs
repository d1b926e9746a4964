//! Lets libomp and the images find what the worker answers in the runtime's place.

fn main() {
    for name in ["__tgt_get_num_devices", "omp_get_num_devices", "omp_get_initial_device"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={name}");
    }
}
