//! Compiles bitcode for an NVIDIA GPU: clang makes PTX, and NVIDIA's assembler a cubin.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use omptarget_gpu::Result;
use omptarget_gpu::jit::{Jit, Job, find_program};
use omptarget_plugin::Fault;
use omptarget_plugin::bitcode::Bitcode;

use crate::gpu::CudaGpu;

fn find_assembler() -> Result<PathBuf> {
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).chain(["/usr/local/cuda".into()]);
    let mut places =
        ["ptxas".into()].into_iter().chain(toolkits.map(|toolkit| Path::new(&toolkit).join("bin/ptxas")));
    places.find_map(|place: PathBuf| find_program(place)).ok_or_else(|| {
        Fault::other("its bitcode needs NVIDIA's ptxas, so install the CUDA toolkit, and put it on PATH or set CUDA_HOME")
    })
}

impl Jit for CudaGpu {
    fn target(&self, _: &Bitcode) -> Result<String> {
        Ok(self.architecture.to_string())
    }

    fn compile(&self, job: &Job) -> Result<()> {
        let (architecture, assembler, ptx) = (self.architecture, find_assembler()?, job.file("image.ptx"));
        let flags = ["--target=nvptx64-nvidia-cuda", &format!("-march={architecture}"), "-S"];
        // Given the toolkit, clang writes the version of PTX that its assembler takes.
        let toolkit = format!("--cuda-path={}", assembler.ancestors().nth(2).unwrap_or(&assembler).display());
        job.run_clang(&[&flags[..], &[&toolkit]].concat(), &job.input, &ptx)?;
        // The assembler cannot optimise code that has full debugging information.
        let text = fs::read_to_string(&ptx).unwrap_or_default();
        let is_debug = text.lines().any(|line| line.starts_with(".target") && line.ends_with("debug"));
        let mut command = Command::new(assembler);
        command.arg(format!("--gpu-name={architecture}")).arg(if is_debug { "-O0" } else { "-O3" });
        job.run(command.arg(ptx).arg("--output-file").arg(&job.output)).map(drop)
    }
}
