//! Streams: each runs its work in order, on a thread of its own, after random delays.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use sim_core::threads::{self, Jitter};

/// How long a stream's thread waits for more work before it ends.
const LINGER: Duration = Duration::from_millis(200);

type Job = Box<dyn FnOnce(&mut Jitter) + Send>;

/// How a stream relates to its context's default stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Default,
    /// Takes turns with the default stream.
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub gpu: usize,
    pub role: Role,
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

impl Stream {
    pub fn new(gpu: usize, role: Role) -> Arc<Self> {
        static STREAMS: AtomicU64 = AtomicU64::new(0);
        let number = STREAMS.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { gpu, role, number, state: Mutex::default(), changed: Condvar::new() })
    }

    pub fn push(self: &Arc<Self>, job: impl FnOnce(&mut Jitter) + Send + 'static) {
        let mut state = self.state.lock().unwrap();
        state.jobs.push_back(Box::new(job));
        state.submitted += 1;
        if !state.has_thread {
            state.has_thread = true;
            let stream = self.clone();
            threads::spawn(move || stream.work());
        }
        self.changed.notify_all();
    }

    /// The point after all work so far.
    pub fn mark(self: &Arc<Self>) -> Mark {
        Mark { stream: self.clone(), position: self.state.lock().unwrap().submitted }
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
    stream: Arc<Stream>,
    position: u64,
}

impl Mark {
    pub fn is_reached(&self) -> bool {
        self.stream.state.lock().unwrap().finished >= self.position
    }

    pub fn wait(&self) {
        let state = self.stream.state.lock().unwrap();
        drop(self.stream.changed.wait_while(state, |state| state.finished < self.position).unwrap());
    }
}
