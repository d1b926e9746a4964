//! The thread that polls one GPU's channels.
//!
//! It has to be a thread: the one that launched a kernel waits inside the driver, and a `nowait` kernel has
//! no waiter at all. Most images never make a request, so it polls less often the longer it has had none.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use omptarget_plugin::{Fault, log, threads};

use super::heap::Heap;
use crate::{Result, lock};

/// For this long after a request it does not sleep, since more are likely.
const SPIN: Duration = Duration::from_micros(500);
/// The longest that a request can wait to be noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(2);
/// After this long with no kernel it stops polling. Waking it then costs the next launch a system call.
const LINGER: Duration = Duration::from_millis(50);

static FIRST_CORES: OnceLock<libc::cpu_set_t> = OnceLock::new();

/// Notes the cores that the process may use, before libomp binds its threads. The server would otherwise
/// share one core with the thread that started it, which spins while it waits for a kernel.
pub fn remember_cores() {
    // SAFETY: zeros are an empty set, which can be written.
    unsafe {
        let mut cores = mem::zeroed();
        if libc::sched_getaffinity(0, size_of_val(&cores), &mut cores) == 0 {
            FIRST_CORES.get_or_init(|| cores);
        }
    }
}

/// A channel, as the server sees it.
pub trait Served: Send + Sync {
    fn is_in_use(&self) -> bool;
    /// Serves the waiting requests. False if there were none.
    fn serve(&self) -> Result<bool>;
}

#[derive(Default)]
pub struct Server {
    /// One for all images, because one library may free what another has allocated.
    pub(super) heap: Mutex<Heap>,
    state: Mutex<State>,
    woken: Condvar,
    /// The thread is waiting for a launch.
    is_parked: AtomicBool,
}

#[derive(Default)]
struct State {
    channels: Vec<Arc<dyn Served>>,
    has_thread: bool,
}

impl Server {
    pub(super) fn add(&'static self, channel: Arc<dyn Served>) -> Result<()> {
        let mut state = lock(&self.state);
        if !state.has_thread {
            self.start()?;
            state.has_thread = true;
        }
        state.channels.push(channel);
        Ok(())
    }

    /// Gives the heap if that was the last channel.
    pub(super) fn remove(&self, channel: &dyn Served) -> Option<Heap> {
        let channels = &mut lock(&self.state).channels;
        channels.retain(|other| !ptr::addr_eq(&**other, channel));
        channels.is_empty().then(|| mem::take(&mut *lock(&self.heap)))
    }

    /// Follows a channel's coming into use.
    #[inline]
    pub(super) fn note_use(&self) {
        if self.is_parked.load(SeqCst) {
            self.wake();
        }
    }

    /// Makes the thread poll now.
    pub(super) fn wake(&self) {
        let _state = lock(&self.state);
        self.is_parked.store(false, SeqCst);
        self.woken.notify_one();
    }

    fn start(&'static self) -> Result<()> {
        extern "C" fn main(server: *mut c_void) -> *mut c_void {
            // SAFETY: it is the server that was given below, and the name is a short C string.
            unsafe {
                libc::pthread_setname_np(libc::pthread_self(), c"omptarget-rpc".as_ptr());
                FIRST_CORES
                    .get()
                    .inspect(|cores| _ = libc::sched_setaffinity(0, size_of_val(*cores), *cores));
                (*server.cast::<Server>()).run()
            }
        }
        // SAFETY: the server lives as long as the process, and so does its thread.
        let started = unsafe { threads::spawn(main, ptr::from_ref(self).cast_mut().cast()) };
        started.map(drop).map_err(|error| {
            Fault::other(format_args!("cannot start the thread that serves its RPC client: {error}"))
        })
    }

    fn run(&self) -> ! {
        let (mut last_request, mut last_use) = (None::<Instant>, Instant::now());
        loop {
            let mut next = 0;
            while let Some(channel) = self.next_in_use(&mut next) {
                // The kernel would wait for ever, and so would the thread that launched it.
                let has_served = channel.serve().unwrap_or_else(|fault| log::fatal(&fault.to_string()));
                last_use = Instant::now();
                if has_served {
                    last_request = Some(last_use);
                }
            }
            match last_request.map(|time| time.elapsed()) {
                Some(quiet) if quiet < SPIN => thread::yield_now(),
                _ if last_use.elapsed() > LINGER => {
                    self.park();
                    last_use = Instant::now();
                }
                quiet => self.sleep(quiet.map_or(LONGEST_SLEEP, |quiet| LONGEST_SLEEP.min(quiet / 16))),
            }
        }
    }

    /// The list is not locked during a request, since a host call may load or close a library.
    fn next_in_use(&self, next: &mut usize) -> Option<Arc<dyn Served>> {
        let state = lock(&self.state);
        let (index, channel) =
            state.channels.iter().enumerate().skip(*next).find(|(_, one)| one.is_in_use())?;
        *next = index + 1;
        Some(channel.clone())
    }

    fn sleep(&self, time: Duration) {
        drop(self.woken.wait_timeout(lock(&self.state), time));
    }

    fn park(&self) {
        let state = lock(&self.state);
        // Set before the channels are read, so that a launch either is seen here or sees this.
        self.is_parked.store(true, SeqCst);
        let is_idle = |state: &mut State| {
            self.is_parked.load(SeqCst) && !state.channels.iter().any(|channel| channel.is_in_use())
        };
        let _state = self.woken.wait_while(state, is_idle).unwrap_or_else(PoisonError::into_inner);
        self.is_parked.store(false, SeqCst);
    }
}
