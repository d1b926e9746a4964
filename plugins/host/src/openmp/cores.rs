//! Shares the cores among regions that run at the same time.
//!
//! A region that is alone gets all that it wants. One that finds the cores taken waits for its share, as it would
//! in a GPU's queue.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::libomp::libomp;
use super::per_process::PerProcess;

/// After this long a region starts anyway, because the running ones may be waiting for it.
const MAX_WAIT: Duration = Duration::from_secs(1);
/// For this long after the threads of a host team have met here, they are assumed to keep their own cores busy.
const CONTENTION_LASTS: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Usage {
    busy_cores: i32,
    running: i32,
    waiting: i32,
    host_team_contended: Option<Instant>,
}

#[derive(Default)]
struct Cores {
    usage: Mutex<Usage>,
    released: Condvar,
}

impl Cores {
    fn lock(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

static CORES: PerProcess<Cores> = PerProcess::new();

/// Dropping it releases the cores.
pub struct Reservation {
    pub threads: i32,
    cores: &'static Cores,
}

/// Reserves at least one core and at most `wanted`, for a launch from one of `host_threads`.
pub fn reserve(wanted: i32, host_threads: i32) -> Reservation {
    let (omp, cores) = (libomp(), CORES.get());
    let capacity = omp.processors().max(wanted);
    // A bound thread can start others only on its own part of the machine.
    let is_confined = host_threads > 1 && (omp.omp_get_proc_bind)() != 0;
    let mut usage = cores.lock();
    let mut most = wanted;
    if host_threads > 1 {
        if usage.running > 0 {
            usage.host_team_contended = Some(Instant::now());
        }
        if is_confined || usage.host_team_contended.is_some_and(|then| then.elapsed() < CONTENTION_LASTS) {
            most = (capacity / host_threads).clamp(1, wanted);
        }
    }

    usage.waiting += 1;
    let share = |usage: &Usage| (capacity / (usage.running + usage.waiting)).clamp(1, most);
    let must_wait = |usage: &mut Usage| capacity - usage.busy_cores < share(usage);
    if must_wait(&mut usage) {
        let waited = cores.released.wait_timeout_while(usage, MAX_WAIT, must_wait);
        usage = waited.unwrap_or_else(PoisonError::into_inner).0;
    }
    let threads = ((capacity - usage.busy_cores) / usage.waiting).clamp(share(&usage), most);
    usage.waiting -= 1;
    usage.running += 1;
    usage.busy_cores += threads;
    Reservation { threads, cores }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut usage = self.cores.lock();
        usage.running -= 1;
        usage.busy_cores -= self.threads;
        if usage.waiting > 0 {
            self.cores.released.notify_all();
        }
    }
}
