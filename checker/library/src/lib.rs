//! The library that `omptarget run --check` preloads. `docs/checker.md` explains it.
//!
//! Each module imports only from those after it in this order: `notices`, `plugin`, `hooks`, `worker`,
//! `analysis`, `report`, `model`, `interrupts`, `allocator`.
//!
//! Terms used throughout:
//! - The *program* is the process that is checked. The *worker* is the process that runs its kernels.
//! - A *block* is one allocation of device memory.
//! - A *pair* is a host variable together with its device copy.
//! - *Poison* is the byte pattern in device memory that was never written.
//! - A *redzone* is the unused part of a block's first or last page.
#![cfg(target_arch = "x86_64")]

mod allocator;
mod analysis;
mod hooks;
mod interrupts;
mod model;
mod notices;
mod plugin;
mod report;
mod worker;
