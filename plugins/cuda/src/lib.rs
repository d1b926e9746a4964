//! The plugin for NVIDIA GPUs, over the CUDA driver API.

mod architecture;
mod context;
mod driver;
mod gpu;
mod jit;
mod operations;
mod parameters;
mod stream;

omptarget_gpu::export_gpu!(gpu::CudaGpu);
