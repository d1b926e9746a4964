//! A GPU plugin with the vendor left out. A vendor's crate implements the traits of [`vendor`] over its
//! driver, and calls [`export_gpu!`].

mod allocations;
mod block;
mod device;
pub mod driver;
mod environment;
mod geometry;
mod image;
mod kernel;
mod lane;
mod launch;
mod plugin;
pub mod settings;
mod staging;
mod transfers;
pub mod vendor;

pub use block::Block;
#[doc(hidden)]
pub use plugin::{GpuPlugin, Gpus, Home};

pub type Result<T> = std::result::Result<T, Box<omptarget_plugin::Fault>>;
