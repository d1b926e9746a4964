//! The parts of AMD's HSA runtime that omptarget uses. [`Hsa`] looks its functions up at run time.
//!
//! `cargo xtask hsa-bindings` makes `bindings.rs` from the names in `names.txt` and the headers of ROCr 6.3.3
//! (copyright Advanced Micro Devices, Inc., NCSA licence), which also document them.

#![allow(
    non_camel_case_types,
    non_upper_case_globals,
    unsafe_op_in_unsafe_fn,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]

#[rustfmt::skip]
mod bindings;

pub use bindings::*;
