//! What concerns the whole process: starting, forking and pausing.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};

use super::tables::tables_after;
use super::{Error, listening, select};
use crate::abi::libomp;
use crate::device::{Allocator, OpenDevice, SpareChunks, list};
use crate::observe::{self, debug, occupancy, report};
use crate::registry::{self, fork_guard};
use crate::support::{PerThread, fast_mutex, loader, stack};
use crate::{plugin, settings};

static STARTED: AtomicBool = AtomicBool::new(false);
/// The runtime came in by `dlopen`, and not with the program.
static IS_LOADED_LATE: AtomicBool = AtomicBool::new(false);

/// The runtime's own constructor.
pub extern "C" fn note_load() {
    IS_LOADED_LATE.store(!loader::is_starting(), Ordering::Relaxed);
}

/// Done when the first library registers. It starts no plugin.
pub fn start() {
    if STARTED.swap(true, Ordering::AcqRel) {
        return;
    }
    observe::startup::begin();
    report::install_panic_hook();
    settings::debug_topics().into_iter().for_each(debug::start);
    plugin::remember_location();
    loader::publish_self();
    if IS_LOADED_LATE.load(Ordering::Relaxed) {
        libomp::note_late_arrival();
    }
    fast_mutex::learn_of_threads();
    // SAFETY: the handlers are functions of a library that is never unloaded.
    unsafe {
        libc::pthread_atfork(Some(before_fork), Some(after_fork_in_parent), Some(after_fork_in_child));
        libc::atexit(before_libomp_ends);
    }
}

/// The last library to unregister does the same, whichever comes first.
extern "C" fn before_libomp_ends() {
    observe::ompt::finalize();
}

/// A process that only had the runtime preloaded, such as a shell, reports nothing.
pub extern "C" fn finish() {
    if STARTED.load(Ordering::Acquire) {
        tables_after(None);
        listening::finish();
    }
}

/// Every lock, taken in the order of rank. Both processes unlock their own copies.
struct Frozen {
    fork_guard: fork_guard::Closed,
    _locks: Vec<Box<dyn Any>>,
    listeners: observe::Frozen,
}

static FROZEN: PerThread<Option<Frozen>> = PerThread::new();

extern "C" fn before_fork() {
    // The interrupted code may hold any lock, and will not go on. Such a child only reports the crash.
    if stack::is_handling_signal_in_runtime() {
        return;
    }
    let fork_guard = fork_guard::close();
    let mut locks: Vec<Box<dyn Any>> = vec![Box::new(registry::freeze())];
    let devices: Vec<_> = list::open().collect();
    locks.extend(devices.iter().map(|device| Box::new(device.table.freeze()) as _));
    locks.extend(devices.iter().map(|device| Box::new(device.pool.freeze()) as _));
    let listeners = observe::freeze();
    FROZEN.with(|frozen| *frozen = Some(Frozen { fork_guard, _locks: locks, listeners }));
}

extern "C" fn after_fork_in_parent() {
    FROZEN.with(Option::take);
}

extern "C" fn after_fork_in_child() {
    let Some(mut frozen) = FROZEN.with(Option::take) else { return observe::abandon() };
    frozen.fork_guard.forget_guards();
    frozen.listeners.start_afresh();
}

/// Follows a library's registration.
pub fn check_open_devices() {
    list::open().for_each(|open| select::check_requirements(open.device));
}

/// Opens every device now, even one that no image can run on yet. A compiler that runs in the program can then
/// choose one.
pub fn open_all_devices() -> Result<(), Error> {
    registry::list_all_devices();
    (0..registry::device_count()).filter_map(list::get).try_for_each(|device| select::open(device).map(drop))
}

/// How much `omp_pause_resource` may give up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Cached memory.
    Soft,
    /// Also the mappings that constructs have made.
    Hard,
}

/// `None` pauses every device.
pub fn pause(kind: Pause, device: Option<i32>) -> Result<(), Error> {
    let pause = |device: &OpenDevice| {
        if kind == Pause::Hard {
            let spare = SpareChunks::default();
            occupancy::remove_untraced(
                device.device.number,
                device.table.clear(|| Allocator::new(&device.pool, &spare)),
            );
            spare.release(&device.pool);
        }
        device.pool.trim();
    };
    match device {
        None => list::open().for_each(pause),
        Some(number) => {
            select::by_number(number.into())?.and_then(|device| device.if_open()).into_iter().for_each(pause)
        }
    }
    Ok(())
}
