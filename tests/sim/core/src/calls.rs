//! What every driver call passes first: the call log, injected failures, and the state of the process.

use std::process;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};

use crate::report::{Log, note};
use crate::settings::SETTINGS;

static CALLS: LazyLock<Log> = LazyLock::new(|| Log::open(SETTINGS.calls.as_deref()));
static MATCHING_CALLS: AtomicU64 = AtomicU64::new(0);
static INITIALISED_BY: OnceLock<u32> = OnceLock::new();
static SHUT_DOWN: AtomicBool = AtomicBool::new(false);

/// Why a call does nothing.
pub enum Refusal {
    /// By `SIM_FAIL`, which may give the status.
    Injected(Option<u32>),
    ShutDown,
    /// This is a child of the process that initialised the driver.
    Forked,
}

/// Logs a call that has no status to fail with.
pub fn record(function: &str) {
    CALLS.line(function);
}

/// Logs a call and decides whether it goes ahead.
pub fn admit(function: &str) -> Result<(), Refusal> {
    record(function);
    if is_forked() {
        return Err(Refusal::Forked);
    }
    if SHUT_DOWN.load(Ordering::Relaxed) {
        return Err(Refusal::ShutDown);
    }
    if let Some(failure) = &SETTINGS.failure
        && (failure.function == "*" || failure.function == function)
        && MATCHING_CALLS.fetch_add(1, Ordering::Relaxed) + 1 == failure.nth
    {
        return Err(Refusal::Injected(failure.code));
    }
    Ok(())
}

pub fn is_forked() -> bool {
    INITIALISED_BY.get().is_some_and(|&parent| parent != process::id())
}

/// Ties the driver to this process.
pub fn initialise() {
    extern "C" fn shut_down() {
        SHUT_DOWN.store(true, Ordering::Relaxed);
        note(format_args!("shut down"));
    }
    if INITIALISED_BY.set(process::id()).is_ok() && SETTINGS.shut_down {
        // SAFETY: the library is never unloaded, so the handler stays valid.
        unsafe { libc::atexit(shut_down) };
    }
}
