//! The virtual GPU. It is a program of its own, or a part of the checker's worker.

mod execute;
mod operations;
mod rewrite;
mod site;

pub use execute::{is_in_kernel, place_of_instruction, races, serve_alone, serve_in_checker};
pub use rewrite::{Accesses, run as rewrite};
