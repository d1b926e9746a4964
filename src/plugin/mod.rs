//! Finding plugins, and calling them.

mod discovery;
mod loaded;

pub use discovery::{Discovery, discover, remember_location};
pub use loaded::{Plugin, StagedImage};
