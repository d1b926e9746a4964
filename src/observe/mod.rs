//! Everything that the runtime tells the user: messages, and the listeners to its stream of events.

pub mod check;
mod clock;
mod count;
pub mod debug;
mod digest;
pub mod event;
pub mod info;
mod ledger;
mod listeners;
pub mod occupancy;
pub mod ompt;
mod origin;
mod output;
mod profile;
pub mod report;
mod reports;
mod session;
mod summary;

pub use count::Count;
pub use listeners::{is_on, only_counts};
pub use origin::{Origin, OriginCache};
pub use reports::{Frozen, Reports, finish, freeze, tell_of_device};
pub use session::{Session, Watch};
