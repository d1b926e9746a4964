//! Plugins written for LLVM's libomptarget up to release 16, which export `__tgt_rtl_*` functions.

mod batch;
mod functions;
mod image;
mod memory;
mod plugin;

pub use image::ClassicImage;
pub use plugin::Classic;
