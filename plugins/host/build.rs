//! Assembles the kernel call routine on POWER, where it cannot be written in Rust.

const SOURCE: &str = "src/call/ppc64le.S";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    if std::env::var("CARGO_CFG_TARGET_ARCH").as_deref() == Ok("powerpc64") {
        cc::Build::new().file(SOURCE).compile("call");
    }
}
