//! What each construct and routine does: choose a device, decode, plan, submit.

mod backend;
mod counted;
mod data;
pub mod describe;
mod diagnose;
mod error;
pub mod interop;
pub mod listening;
pub mod memory;
pub mod process;
pub mod queued;
pub mod rank;
mod rectangle;
mod region;
pub mod report;
pub mod select;
mod target;
pub mod transfer;
mod watched;
mod work;
mod workspace;

pub use data::data;
pub use diagnose::at_directive;
pub use error::Error;
pub use rectangle::Rectangle;
pub use target::{Ran, target};
