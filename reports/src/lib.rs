//! What the runtime, the checker and `omptarget report` share. `docs/profiling.md` lists the JSON fields.
//!
//! A field that older files lack has a default, so that they can still be read.

pub mod advice;
pub mod dwarf;
pub mod findings;
pub mod kind;
pub mod mpi;
pub mod output;
mod process;
pub mod sarif;
pub mod summary;
pub mod suppressions;
pub mod symbols;
pub mod units;

pub use process::Process;
