//! Page protection, and what a faulting instruction was doing. The program and its worker both use it.
#![cfg(target_arch = "x86_64")]

mod access;
mod alignment;
pub mod memory;
mod mirror;
mod modules;
mod pages;
mod usage;

pub use access::{Access, Action, set_stepping};
pub use alignment::relied_on_alignment;
pub use mirror::OfSpan;
pub use modules::{Frame, Module, callers, module_at, modules};
pub use omptarget_plugin::Span;
pub use pages::{PAGE, Paged};
pub use usage::Usage;
