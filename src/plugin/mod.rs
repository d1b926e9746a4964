//! Finding plugins, and calling them.

mod classic;
mod discovery;
mod error;
mod interop;
mod loaded;
mod matching;
mod native;
mod queued;
mod services;

pub use discovery::{
    Discovery, discover, load_driver_for, remember_location, virtual_gpu_folder, virtual_gpu_hint,
};
pub use error::OpenError;
pub use interop::Loan;
pub use loaded::{Plugin, StagedImage};
pub use queued::{QueuedBatch, Queueing};
