//! Page protection, and decoding of faulting instructions. Both the program and its worker use this crate.
#![cfg(target_arch = "x86_64")]

mod access;
mod alignment;
pub mod memory;
mod modules;
mod pages;
mod serde_remote;
pub mod stepping;
mod usage;

pub use access::{Access, Action, Upcoming};
pub use alignment::required_alignment;
pub use modules::{Frame, Module, callers, module_at, modules};
pub use omptarget_plugin::Span;
pub use pages::{PAGE, Paged};
pub use serde_remote::SpanDef;
pub use usage::Usage;
