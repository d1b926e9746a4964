//! Link options that make the library stand in for every stock release.

fn main() {
    let root = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::rerun-if-changed=versions.map");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libomptarget.so");
    // Programs ask for VERS1.0, so it must exist. The symbols stay unversioned so that, when
    // preloaded, they also answer the imports that programs bind to libomp's version.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={root}/versions.map");
    // Mappings, threads and libomp's saved pointers outlive the library that brought us in.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
