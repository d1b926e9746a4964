//! Decides how a construct's work is divided into batches, and who waits for them.

use std::sync::atomic::Ordering;

use super::pending;
use crate::abi::Wait;
use crate::abi::libomp::{self, Task};
use crate::plugin::Queueing;

/// Each deferred batch keeps a stream and its pinned memory. With this many, further copies are not deferred.
const MAX_PENDING: usize = 16;

pub(super) struct Schedule {
    /// The copies are queued, a region's in one batch with its kernel. Otherwise each step waits for its own.
    pub queues_copies: bool,
    /// The `nowait` task that stays open until the last batch is done. Otherwise the calling thread waits.
    pub task: Option<Task>,
}

impl Schedule {
    pub const BLOCKING: Self = Self { queues_copies: false, task: None };

    /// `is_split` says that a listener has to run between one operation and the next.
    #[inline]
    pub fn choose(queueing: Queueing, wait: Wait, is_split: bool) -> Self {
        if queueing == Queueing::Nothing || is_split {
            return Self::BLOCKING;
        }
        let task = (wait == Wait::Nowait).then(libomp::running_task).flatten();
        Self { queues_copies: queueing == Queueing::Everything, task }
    }

    /// For work that is only copies. Queueing gains nothing unless the calling thread can go on.
    #[inline]
    pub fn task_for_copies(queueing: Queueing, wait: Wait, is_split: bool) -> Option<Task> {
        let has_room = || pending::COUNT.load(Ordering::Relaxed) < MAX_PENDING;
        let may_defer = wait == Wait::Nowait && queueing == Queueing::Everything && !is_split && has_room();
        may_defer.then(libomp::running_task).flatten()
    }
}
