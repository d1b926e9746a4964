//! Link options that make the library stand in for every stock release.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    println!("cargo::rerun-if-changed=versions.map");
    // Programs ask for VERS1.0, so it must exist. The symbols stay unversioned so that, when
    // preloaded, they also answer the imports that programs bind to libomp's version.
    let versions = format!("-Wl,--version-script={}/versions.map", variable("CARGO_MANIFEST_DIR"));
    let linker = choose_linker(&versions);
    // Mappings, threads and libomp's saved pointers outlive the library that brought us in.
    let fixed = [&versions, "-Wl,-soname,libomptarget.so", "-Wl,-z,nodelete"];
    for option in linker.iter().map(String::as_str).chain(fixed) {
        println!("cargo::rustc-cdylib-link-arg={option}");
    }
}

/// The folder with the lld that comes with rustup's toolchains.
fn bundled_lld() -> Option<PathBuf> {
    let sysroot = Command::new(variable("RUSTC")).args(["--print", "sysroot"]).output().ok()?.stdout;
    let tools = format!("lib/rustlib/{}/bin/gcc-ld", variable("HOST"));
    Some(Path::new(str::from_utf8(&sysroot).ok()?.trim()).join(tools)).filter(|folder| folder.exists())
}

/// GNU ld refuses a named version beside the unnamed one of rustc's own script, and it is the default
/// everywhere but in rustup's toolchain for x86_64. This gives the options for a linker that takes both.
fn choose_linker(versions: &str) -> Vec<String> {
    let out = PathBuf::from(variable("OUT_DIR"));
    fs::write(out.join("unnamed.map"), "{ local: *; };").expect("OUT_DIR can be written");
    let takes_both = |options: &Vec<String>| {
        let mut link = Command::new(env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into()));
        link.current_dir(&out).args(options).args(["-Wl,--version-script=unnamed.map", versions]);
        link.args(["-shared", "-x", "c", "/dev/null", "-o", "probe.so"]);
        link.output().is_ok_and(|linked| linked.status.success())
    };
    let named = |linker: &str| vec![format!("-fuse-ld={linker}")];
    let bundled =
        bundled_lld().map(|folder| [vec![format!("-B{}", folder.display())], named("lld")].concat());
    let mut candidates = bundled.into_iter().chain([named("lld"), named("gold")]);
    candidates.find(takes_both).expect("linking the runtime needs lld or gold, and neither works here")
}
