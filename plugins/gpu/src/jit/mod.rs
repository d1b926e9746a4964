//! Compiles an image of LLVM bitcode, as `-fopenmp-target-jit` makes, with the user's own clang.

mod cache;
mod clang;
mod job;
mod settings;

use std::fs;

use omptarget_plugin::bitcode::Bitcode;
use omptarget_plugin::{Fault, log};

use self::cache::{Cache, Key};
pub use self::clang::{find_program, identity};
pub use self::job::Job;
use self::settings::settings;
use crate::Result;

/// A GPU's part in compiling.
pub trait Jit: Sync {
    /// Names all that the code depends on, beside the bitcode and clang. An error if the GPU cannot run it.
    fn target(&self, bitcode: &Bitcode) -> Result<String>;
    /// Makes `job.output` from `job.input`.
    fn compile(&self, job: &Job) -> Result<()>;
}

/// The image that the GPU's driver loads.
pub(crate) fn compile(gpu: &dyn Jit, bitcode: &Bitcode) -> Result<Vec<u8>> {
    if let Some(file) = &settings().replacement_object {
        return fs::read(file)
            .map_err(|error| Fault::other(format_args!("cannot read {}: {error}", file.display())));
    }
    let (release, target) = (bitcode.release, gpu.target(bitcode)?);
    let candidates = clang::candidates(release);
    let build = |clang| {
        log::debug(&format!("compiling {} bytes of bitcode for {target}", bitcode.bytes.len()));
        Job::new(clang, bitcode.bytes)?.finish(gpu)
    };
    let Some(cache) = (!settings().is_debugging()).then(Cache::open).flatten() else {
        return build(clang::first_that_reads(release, &candidates)?);
    };
    let content =
        Key::of(&[bitcode.bytes, target.as_bytes(), settings().optimization().join(" ").as_bytes()]);
    let key = |clang| content.with(&identity(clang));
    // Only one that has compiled it before can have an entry, so a hit runs no program at all.
    let cached = || candidates.iter().find_map(|clang| cache.read(&key(clang)));
    if let Some(image) = cached() {
        return Ok(image);
    }
    // Many ranks start at once. One of them compiles, and the others then find its entry.
    let _turn = cache.wait_for_turn(&content);
    cached().map(Ok).unwrap_or_else(|| {
        let clang = clang::first_that_reads(release, &candidates)?;
        build(clang).inspect(|image| cache.write(&key(clang), image))
    })
}
