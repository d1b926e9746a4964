//! Everything that the runtime tells the user: messages, and the listeners that read each construct's trace.

pub mod event;
mod lifecycle;
mod listeners;
mod names;
pub mod occupancy;
mod origin;
mod recorder;
pub mod report;
mod report_files;
mod rows;
mod sinks;
mod site;
pub mod startup;
mod thread_stats;
mod trace;
mod work_times;
mod writer;

pub use lifecycle::{Frozen, abandon, finish, freeze, start, tell_of_device};
pub use listeners::is_on;
pub use names::Items;
pub use origin::{Origin, OriginCache};
pub use report_files::Reports;
pub use sinks::{check, debug, info, ompt};
pub use trace::{MaybeTrace, NoTrace, Trace};
