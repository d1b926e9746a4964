//! Everything that the runtime tells the user: messages, and the listeners that read each construct's trace.

pub mod event;
mod lifecycle;
mod listeners;
mod names;
pub mod occupancy;
mod origin;
mod output;
pub mod report;
mod sinks;
mod thread_stats;
mod trace;

pub use lifecycle::{Frozen, Reports, abandon, finish, freeze, tell_of_device};
pub use listeners::is_on;
pub use origin::{Origin, OriginCache};
pub use sinks::{check, debug, info, ompt};
pub use trace::{MaybeTrace, NoTrace, Trace};
