//! OMPT. libomp finds the tool and keeps its callbacks; the runtime makes those that concern devices.

mod abi;
mod scope;
mod tool;
mod tracing;

pub use scope::Scope;
pub use tool::{brackets_operations, connect, finalize, freeze, on_device_event};
