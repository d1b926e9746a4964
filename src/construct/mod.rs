//! What each construct and routine does: choose a device, decode, plan, submit.

mod data;
pub mod describe;
mod diagnose;
mod error;
mod flang_globals;
pub mod interop;
mod launch;
pub mod listening;
pub mod memory;
pub mod memory_space;
mod pending;
pub mod process;
pub mod rank;
mod rectangle;
mod schedule;
pub mod select;
mod submit;
pub mod tables;
mod target;
pub mod transfer;
mod workspace;

pub use data::data;
pub use diagnose::at_directive;
pub use error::Error;
pub use pending::Pending;
pub use rectangle::Rectangle;
pub use target::{Ran, target};
