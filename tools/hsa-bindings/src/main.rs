//! Makes the bindings of `hsa-sys`. A crate of its own, so that nothing else needs bindgen or libclang.

use std::fs;

use anyhow::{Result, anyhow};
use xtask::{conda, debian, root, toolchains};

const PACKAGE: &str = "rocr-runtime=6.3.3";
const LIBCLANG: &str = "/usr/lib/llvm-19/lib/libclang-19.so.1";

fn main() -> Result<()> {
    let (environment, folder) = (toolchains()?.join("conda/rocr"), root().join("plugins/amdgpu/hsa-sys"));
    conda::ensure_environment(&environment, &["--no-deps", PACKAGE])?;
    debian::ensure_program(LIBCLANG, &["libclang1-19", "clang-19"])?;

    let names = fs::read_to_string(folder.join("names.txt"))?;
    let bindings = names
        .lines()
        .fold(bindgen::builder(), bindgen::Builder::allowlist_item)
        .header(environment.join("include/hsa/hsa_ext_amd.h").to_string_lossy())
        .rust_target(bindgen::RustTarget::stable(85, 0).map_err(|error| anyhow!("{error}"))?)
        .dynamic_library_name("Hsa")
        .generate_comments(false)
        .layout_tests(false)
        .prepend_enum_name(false)
        .derive_default(true)
        .generate()?;
    Ok(bindings.write_to_file(folder.join("src/bindings.rs"))?)
}
