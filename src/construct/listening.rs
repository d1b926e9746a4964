//! Starts the listeners that the user has asked for, when a device is first used.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::observe::info::Topics;
use crate::observe::{self, ompt};
use crate::settings::settings;

/// The program's choice outranks the environment's.
static HAS_CHOSEN_INFO: AtomicBool = AtomicBool::new(false);

/// Threads may race, and each returns with the listeners on.
pub(super) fn start() {
    if !HAS_CHOSEN_INFO.load(Ordering::Acquire) {
        settings().info.choose();
    }
    observe::start(&settings().reports);
    ompt::connect();
}

pub fn set_info(topics: Topics) {
    HAS_CHOSEN_INFO.store(true, Ordering::Release);
    topics.choose();
}

pub(super) fn finish() {
    // A report of nothing tells the user that no device was used.
    observe::start(&settings().reports);
    observe::finish();
}
