//! Finding plugins, and calling them.

mod discovery;
mod loaded;
mod queued;

pub use discovery::{Discovery, discover, remember_location};
pub use loaded::{Plugin, StagedImage};
pub use queued::{Begun, Loan};
