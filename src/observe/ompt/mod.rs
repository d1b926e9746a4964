//! OMPT. libomp finds the tool and keeps its callbacks; the runtime makes those that concern devices.

mod abi;
mod scope;
mod tool;
mod tracing;

pub(super) use scope::Scope;
pub use tool::{connect, finalize};
pub(super) use tool::{freeze, hear_of_device};
