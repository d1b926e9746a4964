//! A drop-in replacement for LLVM's OpenMP offload runtime. `docs/architecture.md` explains it.
//!
//! Each module imports only from those after it in this order: `entry`, `construct`, `registry`,
//! `device`, `mapping`, `plugin`, `settings`, `observe`, `abi`, `support`.

mod abi;
mod construct;
mod device;
mod entry;
mod mapping;
mod observe;
mod plugin;
mod registry;
mod settings;
mod support;
