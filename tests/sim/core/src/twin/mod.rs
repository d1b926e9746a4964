//! Twins: the x86_64 builds of GPU images, which stand in for their machine code.

mod call;
pub(crate) mod catalogue;
mod executor;
mod flang;
pub(crate) mod loader;
pub mod service;
pub mod wire;

pub use executor::{Executor, Fault, Reach};
