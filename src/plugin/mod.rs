//! Finding plugins, and calling them.

mod classic;
mod discovery;
mod error;
mod loaded;
mod matching;
mod native;
mod queued;

pub use discovery::{Discovery, discover, remember_location};
pub use error::OpenError;
pub use loaded::{Plugin, StagedImage};
pub use queued::{Begun, Loan};
