fn main() {
    // The simulator's threads outlive whoever opened it, so it is never unloaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-runtime64.so.1,-z,nodelete");
}
