//! The listeners. The summary and the profile read a construct's trace when it has ended. The others have
//! callbacks, which get each event as it is added.

pub mod check;
pub mod debug;
pub mod info;
pub mod ompt;
pub mod profile;
pub mod summary;
pub mod summary_report;
