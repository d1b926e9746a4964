//! Builds the programs under `tests/cases` with several releases of clang and runs them on the runtime.
//!
//! `tests/README.md` describes the format of a case and the variables that steer a run.

pub mod build;
pub mod case;
pub mod job;
pub mod plan;
pub mod setup;
pub mod shell;
pub mod tools;
