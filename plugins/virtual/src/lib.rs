//! The virtual GPU: a vendor whose GPUs are processes. `worker/` is the program that they run.

mod context;
mod gpu;
mod jit;
mod memory;
mod queue;
mod worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

omptarget_gpu::export_gpu!(gpu::VirtualGpu);

/// A panic aborts, so no lock is ever poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
