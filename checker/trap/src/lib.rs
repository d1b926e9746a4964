//! Page protection, and what a faulting instruction was doing. The program and its worker both use it.
#![cfg(target_arch = "x86_64")]

mod access;
mod alignment;
pub mod memory;
mod modules;
mod span;
mod usage;

pub use access::{Access, Action, set_stepping};
pub use alignment::relied_on_alignment;
pub use modules::{Frame, Module, callers, modules};
pub use span::{PAGE, Span};
pub use usage::Usage;
