//! What the runtime, the checker and `omptarget report` share. `docs/profiling.md` lists the JSON fields.
//!
//! A field that older files lack has a default, so that they can still be read.

pub mod advice;
pub mod dwarf;
pub mod findings;
pub mod mpi;
pub mod output;
mod process;
pub mod summary;
pub mod symbols;
pub mod units;

pub use process::Process;
