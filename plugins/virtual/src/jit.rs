//! Compiles NVPTX bitcode for this CPU: the worker rewrites it with the user's libLLVM, and clang does the rest.

use std::process::Command;

use omptarget_gpu::Result;
use omptarget_gpu::jit::{Jit, Job, identity};
use omptarget_plugin::Fault;
use omptarget_plugin::bitcode::Bitcode;

use crate::gpu::VirtualGpu;
use crate::worker;

const OLDEST_CLANG: u32 = 19;

/// Not `-march=native`, because the machines of a cluster may share one cache.
fn processor() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("bmi2")
    {
        return "-march=x86-64-v3";
    }
    "-march=x86-64"
}

fn rewriting() -> &'static str {
    if worker::in_checker().is_some() { "rewrite-for-checker" } else { "rewrite" }
}

impl Jit for VirtualGpu {
    fn target(&self, bitcode: &Bitcode) -> Result<String> {
        if bitcode.release < OLDEST_CLANG {
            return Err(Fault::other(format_args!(
                "it is from clang {}, and the virtual GPU needs clang {OLDEST_CLANG} or later",
                bitcode.release
            )));
        }
        Ok(format!("the virtual GPU, {} {} {}", rewriting(), processor(), identity(&worker::program())))
    }

    fn compile(&self, job: &Job) -> Result<()> {
        // With this variable, the loader lists a program's libraries and does not run it.
        let libraries = job.run(Command::new(job.clang).env("LD_TRACE_LOADED_OBJECTS", "1"))?;
        let path = |line: &str| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0.to_owned());
        let llvm = libraries.lines().filter(|line| line.trim().starts_with("libLLVM")).find_map(path).ok_or_else(|| {
            Fault::other(format_args!(
                "the virtual GPU needs LLVM as a shared library, which {} does not use; name a clang that does, \
                 such as Debian's or conda-forge's, in LIBOMPTARGET_JIT_COMPILER",
                job.clang.display()
            ))
        })?;
        let rewritten = job.file("rewritten.bc");
        job.run(Command::new(worker::program()).args([rewriting(), &llvm]).args([&job.input, &rewritten]))?;
        let flags = [
            processor(),
            // OpenMP's optimiser would add shared variables, which would not be thread-local.
            "-mllvm=-openmp-opt-disable",
            // Code with no source lines would otherwise count as the last line of the function before it.
            "-ffunction-sections",
            "-fPIC",
            "-shared",
            "-Wl,-Bsymbolic,--no-as-needed",
            "-lm",
        ];
        job.run_clang(&flags, &rewritten, &job.output)
    }
}
