//! Finding plugins, and calling them.

mod classic;
mod discovery;
mod error;
mod fused;
mod loaded;
mod matching;
mod native;
mod queued;
mod services;

pub use discovery::load_driver_for;
pub use discovery::{Discovery, discover, remember_location};
pub use error::OpenError;
pub use fused::FusedBatch;
pub use loaded::{Plugin, StagedImage};
pub use queued::{Begun, Loan};
