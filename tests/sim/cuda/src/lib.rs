//! A simulated CUDA driver. See `tests/sim/README.md`.
//!
//! Names, numbers and rules are those of `cuda.h` 12.6.

mod api;
mod cubin;
mod driver;
mod properties;
mod status;
mod stream;
mod transfer;
