//! The libraries that have registered, and what each has on each device.
//!
//! One mutex guards it all. It is never held across the dynamic loader, a device constructor or a
//! kernel, and launches do not take it once they have found their kernel.

mod destructors;
mod error;
mod explain;
pub mod fork_guard;
mod library;
mod link;
mod listing;
mod load;
mod registration;
mod stopping;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub use explain::explain_images;
pub use listing::{device_count, list_all_devices};
pub use load::{Kernel, find_kernel, load_variables};
pub use registration::{offsets_in_bytes, register, require, unregister};
pub use stopping::precede_exit_handlers_of;

use crate::abi::{OffloadEntry, OffloadKind, Requirements};
use crate::support::sync::{Condvar, Guard, Mutex, Rank};

pub struct Registry {
    /// In the order of registration.
    libraries: Vec<library::Library>,
    /// What has been required by a call, which comes just before its library registers.
    announced: Requirements,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Rank::Registry, Registry { libraries: Vec::new(), announced: Requirements::empty() });
/// Signalled when a library's constructors have finished on a device, or it is gone.
static CONSTRUCTED: Condvar = Condvar::new();

/// Counts changes to the set of libraries. What was learned in an earlier generation is stale.
static GENERATION: AtomicU64 = AtomicU64::new(1);
static SHARES_MEMORY: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

/// Whether some library requires `unified_shared_memory`.
#[inline]
pub fn shares_memory() -> bool {
    SHARES_MEMORY.load(Ordering::Relaxed)
}

/// How a library has registered the `declare target` variable at this host address, if any has.
pub fn declared(address: usize) -> Option<OffloadKind> {
    let is_it = |item: &&OffloadEntry| match item.kind {
        OffloadKind::Reference { value, .. } => value == address,
        _ => item.host.contains(address),
    };
    REGISTRY
        .lock()
        .libraries
        .iter()
        .flat_map(|library| library.items.iter())
        .find(is_it)
        .map(|item| item.kind)
}

/// The registry, held across a `fork`.
pub fn freeze() -> Guard<'static, Registry> {
    REGISTRY.lock()
}

impl Registry {
    fn library_mut(&mut self, id: u64) -> Option<&mut library::Library> {
        self.libraries.iter_mut().find(|library| library.id == id)
    }

    fn required(&self) -> Requirements {
        self.libraries.iter().fold(self.announced, |all, library| all | library.requirements)
    }

    /// Tells the lock-free readers of a change, and returns the new generation.
    fn publish(&self) -> u64 {
        SHARES_MEMORY.store(self.required().contains(Requirements::UNIFIED_SHARED_MEMORY), Ordering::Relaxed);
        GENERATION.fetch_add(1, Ordering::AcqRel) + 1
    }
}
