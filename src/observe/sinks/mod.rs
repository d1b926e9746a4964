//! The listeners. The summary, the profile and the advice are made from what constructs have recorded when they
//! ended. The others have callbacks, which get each event as it is added.

pub mod advice;
pub mod check;
pub mod debug;
pub mod info;
pub mod ompt;
pub mod profile;
pub mod summary;
