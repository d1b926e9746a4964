//! The plugin for AMD GPUs, over the HSA runtime.

mod agent;
mod architecture;
mod context;
mod executable;
mod health;
mod jit;
mod operations;
mod pools;
mod references;
mod ring;
mod runtime;
mod settings;
mod signals;
mod stream;

omptarget_gpu::export_gpu!(agent::Agent);
