//! What the simulated CUDA driver and the simulated HSA runtime share. See `tests/sim/README.md`.
//!
//! Nothing here comes from the runtime or from the plugins under test, so that a mistake of theirs is not repeated.

pub mod arena;
mod bitcode;
pub mod calls;
mod ending;
mod environment;
pub mod ffi;
pub mod handles;
pub mod image;
pub mod lane;
pub mod memory;
pub mod module;
mod reduction;
pub mod report;
pub mod settings;
pub mod strided;
pub mod threads;
pub mod twin;
