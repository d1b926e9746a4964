//! A `nowait` construct whose last batch is running. libomp keeps its task open, and resumes it again and again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{mem, thread};

use super::submit::{InFlight, Submitter};
use super::workspace::{Buffers, Traced, Workspace};
use super::{Error, diagnose};
use crate::abi::SourceString;
use crate::abi::libomp::{self, Task};
use crate::device::OpenDevice;
use crate::observe::{MaybeTrace, Trace};

/// About what it takes libomp to wake a thread.
const POLL_BEFORE_DEFERRING: Duration = Duration::from_micros(50);
/// libomp resumes a task in a tight loop. After this long, the thread sleeps.
const SPIN: Duration = Duration::from_micros(200);
const LONGEST_SLEEP: Duration = Duration::from_micros(200);

static IS_TURN_TAKEN: AtomicBool = AtomicBool::new(false);
/// How many constructs are pending.
pub(super) static COUNT: AtomicUsize = AtomicUsize::new(0);

type Finish = dyn FnOnce(&mut Traced, &mut Buffers, &InFlight) -> Result<(), Error>;

pub struct Pending {
    device: &'static OpenDevice,
    directive: SourceString,
    queued: Arc<InFlight>,
    since: Instant,
    buffers: Buffers,
    trace: Option<Box<Trace>>,
    finish: Box<Finish>,
}

/// The right to wait for a batch within its task. A kernel may be waiting for a task that has yet to start. So only one
/// thread at a time has this right, and only if other threads can run tasks.
struct BlockingTurn;

impl BlockingTurn {
    fn take() -> Option<Self> {
        // Not `then_some`: dropping an unused value would end another thread's turn.
        (libomp::has_other_task_threads() && !IS_TURN_TAKEN.swap(true, Ordering::Relaxed)).then(|| Self)
    }
}

impl Drop for BlockingTurn {
    fn drop(&mut self) {
        IS_TURN_TAKEN.store(false, Ordering::Relaxed);
    }
}

/// Polls for a short time. The thread that ends a task runs the next of its chain itself, so no other has to wake.
///
/// It must not wait longer. Other tasks may be ready, and libomp wakes a thread for them only when this one is deferred.
pub(super) fn ends_soon(queued: &InFlight) -> bool {
    // While another construct is pending, other threads are awake anyway.
    let turn = if COUNT.load(Ordering::Relaxed) == 0 { BlockingTurn::take() } else { None };
    let Some(_turn) = turn else { return false };
    let start = Instant::now();
    loop {
        // The clock is read first, so that a thread which was preempted still polls once more.
        let is_last = start.elapsed() >= POLL_BEFORE_DEFERRING;
        // A failure comes again, and is reported, in the wait that follows.
        let is_done = queued.batch.is_done().unwrap_or(true);
        if is_done || is_last {
            return is_done;
        }
    }
}

/// Leaves the rest of a construct to `finish`, which starts by waiting for `queued`.
pub(super) fn defer(
    task: Task,
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    queued: Arc<InFlight>,
    finish: impl FnOnce(&mut Traced, &mut Buffers, &InFlight) -> Result<(), Error> + 'static,
) {
    let (device, directive) = (submitter.device, submitter.directive);
    let trace = submitter.trace.slot().and_then(Option::take);
    let (since, buffers, finish) = (Instant::now(), mem::take(buffers), Box::new(finish));
    COUNT.fetch_add(1, Ordering::Relaxed);
    task.keep_open(Box::new(Pending { device, directive, queued, since, buffers, trace, finish }));
}

impl Pending {
    /// Ends the construct, or gives it back if its batch is still running. It may also wait for the batch.
    pub fn resume(self: Box<Self>) -> Result<Option<Box<Self>>, Error> {
        let (device, directive) = (self.device, self.directive);
        let at_directive = |error| diagnose::at_directive(directive, error);
        let is_done =
            self.queued.batch.is_done().map_err(|fault| at_directive(self.queued.failure(&fault)))?;
        let past_spin = self.since.elapsed().checked_sub(SPIN);
        let turn = if is_done { None } else { BlockingTurn::take() };
        if !is_done && turn.is_none() {
            // libomp's helper threads may outnumber the cores, and the driver's threads need one too.
            past_spin.map_or_else(thread::yield_now, |past_spin| {
                thread::sleep((past_spin / 16).min(LONGEST_SLEEP))
            });
            return Ok(Some(self));
        }
        COUNT.fetch_sub(1, Ordering::Relaxed);
        let Self { queued, buffers, mut trace, finish, .. } = *self;
        let ended = Workspace::with(|workspace| {
            workspace.buffers = buffers;
            workspace.with_trace(device, directive, &mut trace, |submitter, buffers| {
                finish(submitter, buffers, &queued)
            })
        });
        ended.map(|()| None).map_err(at_directive)
    }
}
