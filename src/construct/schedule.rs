//! Decides how a construct's work is divided into batches, and who waits for them.

use std::sync::atomic::Ordering;

use super::pending::{self, BlockingTurn};
use crate::abi::Wait;
use crate::abi::libomp::{self, Task};
use crate::plugin::Queueing;

/// Each deferred batch keeps a stream and its pinned memory. With this many, further copies are not deferred.
const MAX_PENDING: usize = 16;

pub(super) struct Schedule {
    /// The copies are queued, a region's in one batch with its kernel. Otherwise each step waits for its own.
    pub queues_copies: bool,
    pub waiting: Waiting,
}

/// Who waits for a construct's last batch.
pub(super) enum Waiting {
    /// The calling thread, because it has nothing else to do or cannot leave its task.
    Caller,
    /// The calling thread too, although the construct has `nowait`.
    ByChoice { _turn: BlockingTurn },
    /// Whichever thread resumes this task, which stays open.
    Deferred(Task),
}

impl Schedule {
    pub const BLOCKING: Self = Self { queues_copies: false, waiting: Waiting::Caller };

    /// `is_split` says that a listener has to run between one operation and the next.
    #[inline]
    pub fn choose(queueing: Queueing, wait: Wait, is_split: bool) -> Self {
        if queueing == Queueing::Nothing || is_split {
            return Self::BLOCKING;
        }
        let waiting = if wait == Wait::Nowait { Waiting::for_nowait() } else { Waiting::Caller };
        Self { queues_copies: queueing == Queueing::Everything, waiting }
    }
}

impl Waiting {
    /// For work that is only copies. Queueing gains nothing unless the calling thread can go on.
    #[inline]
    pub fn for_copies(queueing: Queueing, wait: Wait, is_split: bool) -> Self {
        let has_room = || pending::COUNT.load(Ordering::Relaxed) < MAX_PENDING;
        let may_defer = wait == Wait::Nowait && queueing == Queueing::Everything && !is_split && has_room();
        if may_defer { Self::for_nowait() } else { Self::Caller }
    }

    fn for_nowait() -> Self {
        let Some(task) = libomp::running_task() else { return Self::Caller };
        BlockingTurn::take().map_or(Self::Deferred(task), |_turn| Self::ByChoice { _turn })
    }
}
