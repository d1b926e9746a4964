//! The virtual GPU's program. The plugin starts it in one of two ways:
//!
//! - `rewrite LIBLLVM INPUT OUTPUT` turns NVPTX bitcode into bitcode for this CPU.
//! - `serve` loads such images and runs their kernels. It has none of the user's program in its memory.

mod execute;
mod operations;
mod rewrite;
mod site;

use std::env;
use std::process::ExitCode;

use anyhow::anyhow;

fn main() -> ExitCode {
    let outcome = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [mode, llvm, input, output] if mode == "rewrite" => rewrite::run(llvm, input, output),
        [mode] if mode == "serve" => execute::serve(),
        _ => Err(anyhow!("it is started by `omptarget run --virtual-gpu`, and not by hand")),
    };
    outcome.map_or_else(
        |why| {
            eprintln!("omptarget-virtual-gpu: error: {why:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
