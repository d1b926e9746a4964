//! Orders a stream's work: each step waits for the signal of the one before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hsa_sys::*;
use omptarget_gpu::Result;
use omptarget_gpu::vendor::{Expected, Marker, OPERATIONS_AFTER_MARKER};
use omptarget_plugin::Fault;

use crate::health::Health;
use crate::runtime::{Runtime, get};

/// After this many steps a stream waits, so that it can use its signals again.
const LONGEST: usize = 256;
/// A fault changes no signal, so a sleeper looks for one this often.
const NAP: Duration = Duration::from_millis(200);

pub struct Chain {
    hsa: &'static Runtime,
    health: &'static Health,
    signals: Vec<hsa_signal_t>,
    /// How many of them stand for steps that are not known to be done.
    used: usize,
    is_busy: Arc<AtomicBool>,
}

impl Chain {
    pub fn new(hsa: &'static Runtime, health: &'static Health, signals: u32) -> Result<Self> {
        let mut chain = Self { hsa, health, signals: Vec::new(), used: 0, is_busy: health.add_stream() };
        (0..LONGEST.min(signals as usize)).try_for_each(|_| chain.grow())?;
        Ok(chain)
    }

    fn grow(&mut self) -> Result<()> {
        // SAFETY: with no consumers named, any agent may wait for it.
        self.signals
            .push(unsafe { get!(self.hsa, hsa_signal_create(1, 0, std::ptr::null()) -> hsa_signal_t)? });
        Ok(())
    }

    /// `start` is given the signal to wait for, if any, and the one to take from 1 to 0 if it succeeds.
    #[inline]
    pub fn step(&mut self, start: impl FnOnce(&[hsa_signal_t], hsa_signal_t) -> Result<()>) -> Result<()> {
        self.health.check()?;
        if self.used == LONGEST {
            self.wait(Expected::Short)?;
        }
        match self.signals.get(self.used) {
            // SAFETY: the signal is live, and nothing waits for it.
            Some(&signal) => unsafe { self.hsa.hsa_signal_store_screlease(signal, 1) },
            None => self.grow()?,
        }
        // Counted first, since a fault can be reported before `start` returns.
        self.set_used(self.used + 1);
        let (before, own) = self.signals[..self.used].split_at(self.used - 1);
        start(&before[before.len().saturating_sub(1)..], own[0]).inspect_err(|_| self.set_used(self.used - 1))
    }

    fn set_used(&mut self, used: usize) {
        self.is_busy.store(used > 0, Ordering::Release);
        self.used = used;
    }

    pub fn wait(&mut self, expected: Expected) -> Result<()> {
        let Some(&last) = self.signals[..self.used].last() else { return Ok(()) };
        let sleep = (NAP, HSA_WAIT_STATE_BLOCKED);
        let spin = (self.hsa.settings.spin, HSA_WAIT_STATE_ACTIVE);
        let (mut limit, mut state) =
            if expected == Expected::Short && !spin.0.is_zero() { spin } else { sleep };
        loop {
            // SAFETY: the signal is live.
            let value = unsafe {
                self.hsa.hsa_signal_wait_scacquire(
                    last,
                    HSA_SIGNAL_CONDITION_LT,
                    1,
                    self.hsa.ticks(limit),
                    state,
                )
            };
            if self.conclude(value)? {
                return Ok(());
            }
            (limit, state) = sleep;
        }
    }

    /// The signal of the latest step.
    pub fn marker(&mut self) -> Result<Option<Marker>> {
        if self.used + OPERATIONS_AFTER_MARKER > LONGEST {
            self.wait(Expected::Short)?;
        }
        Ok(self.signals[..self.used].last().map(|signal| Marker(signal.handle as usize)))
    }

    /// Whether every step is done.
    pub fn poll(&mut self) -> Result<bool> {
        self.signals[..self.used].last().copied().map_or(Ok(true), |last| self.conclude(self.value(last)))
    }

    fn value(&self, signal: hsa_signal_t) -> hsa_signal_value_t {
        // SAFETY: the signal is live.
        unsafe { self.hsa.hsa_signal_load_scacquire(signal) }
    }

    /// From the last step's signal. A failed copy makes its own negative, and holds up those after it.
    #[inline]
    fn conclude(&mut self, last: hsa_signal_value_t) -> Result<bool> {
        self.health.check()?;
        let earlier = &self.signals[..self.used - 1];
        if last < 0 || (last > 0 && earlier.iter().any(|&signal| self.value(signal) < 0)) {
            return Err(failed_copy());
        }
        if last == 0 {
            self.set_used(0);
        }
        Ok(last == 0)
    }
}

/// If an earlier copy has failed, this waits until the chain's own thread has ended the program.
pub fn wait_for_marker(hsa: &Runtime, health: &Health, Marker(handle): Marker) -> Result<()> {
    let signal = hsa_signal_t { handle: handle as u64 };
    loop {
        // SAFETY: a stream's signals are never destroyed.
        let value = unsafe {
            hsa.hsa_signal_wait_scacquire(
                signal,
                HSA_SIGNAL_CONDITION_LT,
                1,
                hsa.ticks(NAP),
                HSA_WAIT_STATE_BLOCKED,
            )
        };
        health.check()?;
        match value {
            0 => return Ok(()),
            ..0 => return Err(failed_copy()),
            _ => {}
        }
    }
}

fn failed_copy() -> Box<Fault> {
    Fault::other("HSA reports that a copy has failed")
}

impl Drop for Chain {
    fn drop(&mut self) {
        // One that a step still names is left alone.
        if self.used == 0 {
            // SAFETY: the signals are live, and nothing waits for them.
            self.signals.iter().for_each(|&signal| unsafe { _ = self.hsa.hsa_signal_destroy(signal) });
        }
    }
}
