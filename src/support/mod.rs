//! Containers and locks that know nothing of OpenMP.

pub mod exit_hook;
#[cfg_attr(all(test, feature = "model-check"), expect(dead_code, reason = "shuttle has the locks"))]
pub mod fast_mutex;
mod float_flags;
mod growth;
mod hash;
pub mod loader;
mod ordered;
mod per_thread;
mod pointer_cache;
mod prefetch;
mod slots;
pub mod stack;
pub mod sync;

pub use float_flags::FloatFlags;
pub use growth::{prepare_to_add, push};
pub use hash::{hash_of, scramble};
pub use omptarget_plugin::Span;
pub use ordered::{Cursor, LeafHint, OrderedMap, Position};
pub use per_thread::PerThread;
pub use pointer_cache::PointerCache;
pub use prefetch::prefetch;
pub use slots::Slots;
pub use stack::StackGauge;
