//! The boundary between the omptarget runtime and its device plugins, and what both sides share.
//!
//! [`abi`] and [`batch`] are the C interface, from which `omptarget_plugin.h` is made. A plugin
//! written in Rust implements [`Plugin`] and calls [`export_plugin!`].

pub mod abi;
pub mod batch;
/// cbindgen:ignore
pub mod bitcode;
pub mod cubin;
pub mod elf;
pub mod entries;
mod export;
mod fault;
/// cbindgen:ignore
pub mod fortran_io;
/// cbindgen:ignore
pub mod imports;
/// cbindgen:ignore
mod kernel_symbol;
pub mod log;
/// cbindgen:ignore
pub mod modules;
/// cbindgen:ignore
pub mod nontemporal_copy;
/// cbindgen:ignore
pub mod pages;
/// cbindgen:ignore
mod span;
mod strided;
mod text;
/// cbindgen:ignore
pub mod threads;
pub mod timing;
pub mod variables;

pub use export::{BindImport, Plugin, QueuedPlugin, queued_table_for, table_for};
pub use fault::{Fault, FaultKind};
pub use kernel_symbol::KernelSymbol;
pub use span::Span;
pub use strided::{Dimension, MAX_DIMENSIONS, StridedCopy};
pub use text::Text;
