//! Runs jobs in order on a thread of their own, as a stream or a packet processor does.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::threads::{self, Jitter};

/// How long a lane's thread waits for more work before it ends.
const LINGER: Duration = Duration::from_millis(200);

type Job = Box<dyn FnOnce(&mut Jitter) + Send>;

pub struct Lane {
    number: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    submitted: u64,
    finished: u64,
    has_thread: bool,
}

impl Lane {
    pub fn new() -> Arc<Self> {
        static LANES: AtomicU64 = AtomicU64::new(0);
        let number = LANES.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { number, state: Mutex::default(), changed: Condvar::new() })
    }

    pub fn push(self: &Arc<Self>, job: impl FnOnce(&mut Jitter) + Send + 'static) {
        let mut state = self.state.lock().unwrap();
        state.jobs.push_back(Box::new(job));
        state.submitted += 1;
        if !state.has_thread {
            state.has_thread = true;
            let lane = self.clone();
            threads::spawn(move || lane.work());
        }
        self.changed.notify_all();
    }

    /// The point after all work so far.
    pub fn mark(self: &Arc<Self>) -> Mark {
        Mark { lane: self.clone(), position: self.state.lock().unwrap().submitted }
    }

    fn work(&self) {
        let mut state = self.state.lock().unwrap();
        loop {
            state = self.changed.wait_timeout_while(state, LINGER, |state| state.jobs.is_empty()).unwrap().0;
            let Some(job) = state.jobs.pop_front() else { break };
            let mut jitter = Jitter::new(self.number, state.finished);
            drop(state);
            job(&mut jitter);
            state = self.state.lock().unwrap();
            state.finished += 1;
            self.changed.notify_all();
        }
        state.has_thread = false;
    }
}

#[derive(Clone)]
pub struct Mark {
    lane: Arc<Lane>,
    position: u64,
}

impl Mark {
    pub fn is_reached(&self) -> bool {
        self.lane.state.lock().unwrap().finished >= self.position
    }

    pub fn wait(&self) {
        let state = self.lane.state.lock().unwrap();
        drop(self.lane.changed.wait_while(state, |state| state.finished < self.position).unwrap());
    }
}
