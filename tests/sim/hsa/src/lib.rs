//! A simulated HSA runtime. See `tests/sim/README.md`.
//!
//! Names, numbers and rules are those of `hsa.h` and `hsa_ext_amd.h` in ROCm 6.3.

mod api;
mod code_object;
mod dispatch;
mod executable;
mod faults;
mod packet;
mod queue;
mod signal;
mod status;
mod topology;
mod transfer;
