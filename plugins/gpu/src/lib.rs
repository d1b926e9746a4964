//! A GPU plugin with the vendor left out. A vendor's crate implements the traits of [`vendor`] over its
//! driver, and calls [`export_gpu!`].

mod allocations;
mod block;
mod device;
pub mod driver;
mod environment;
mod exit_handlers;
mod geometry;
mod idle;
mod image;
pub mod jit;
mod kernel;
mod launch;
mod parallel_copy;
mod plugin;
mod queued;
mod rpc;
mod running;
pub mod settings;
mod staging;
mod stream;
mod transfers;
pub mod vendor;

pub use block::Block;
#[doc(hidden)]
pub use plugin::{GpuPlugin, Gpus, Home};
pub use rpc::format_in_place;

pub type Result<T> = std::result::Result<T, Box<omptarget_plugin::Fault>>;

/// A panic aborts, so no lock is ever poisoned.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
