//! The library that `omptarget run --check` preloads. `docs/checker.md` explains it.
//!
//! Each module imports only from those after it in this order: `notices`, `plugin`, `hooks`, `worker`,
//! `analysis`, `report`, `model`.
#![cfg(target_arch = "x86_64")]

mod analysis;
mod hooks;
mod model;
mod notices;
mod plugin;
mod report;
mod worker;
