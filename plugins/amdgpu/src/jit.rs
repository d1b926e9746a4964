//! Compiles bitcode for an AMD GPU. clang links the code object with lld.

use omptarget_gpu::Result;
use omptarget_gpu::jit::{Jit, Job};
use omptarget_plugin::Fault;
use omptarget_plugin::bitcode::Bitcode;

use crate::agent::Agent;

impl Agent {
    fn processor(&self) -> &str {
        self.targets.own().split(':').next().unwrap_or_default()
    }
}

impl Jit for Agent {
    /// Each function names its processor, and the device libraries that it holds are for that one.
    fn target(&self, bitcode: &Bitcode) -> Result<String> {
        match bitcode.processor.as_deref().filter(|&named| named != self.processor()) {
            Some(named) => {
                Err(Fault::other(format_args!("it is for {named}, and the GPU is {}", self.targets.own())))
            }
            None => Ok(self.processor().into()),
        }
    }

    fn compile(&self, job: &Job) -> Result<()> {
        let flags =
            ["--target=amdgcn-amd-amdhsa", &format!("-mcpu={}", self.processor()), "-nogpulib", "-nostdlib"];
        job.run_clang(&flags, &job.input, &job.output).map_err(|fault| {
            let lacks_linker = fault.to_string().contains("unable to execute");
            if lacks_linker {
                Fault::other(format_args!("its bitcode needs ld.lld, so install lld: {fault}"))
            } else {
                fault
            }
        })
    }
}
