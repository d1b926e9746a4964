//! The virtual GPU's program. The plugin starts it in one of these ways:
//!
//! - `rewrite LIBLLVM INPUT OUTPUT` turns NVPTX bitcode into bitcode for this CPU.
//! - `rewrite-for-checker` does the same, and makes the code report its loads and stores.
//! - `serve` loads such images and runs their kernels. It has none of the user's program in its memory.

use std::env;
use std::process::ExitCode;

use anyhow::anyhow;
use omptarget_virtual_gpu::{Accesses, rewrite, serve_alone};

fn main() -> ExitCode {
    let outcome = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [mode, llvm, input, output] if mode == "rewrite" => rewrite(llvm, input, output, Accesses::Unseen),
        [mode, llvm, input, output] if mode == "rewrite-for-checker" => {
            rewrite(llvm, input, output, Accesses::Reported)
        }
        [mode] if mode == "serve" => serve_alone(),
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
