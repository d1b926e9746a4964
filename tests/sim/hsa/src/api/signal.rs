//! Signals. Every memory order is served as the strongest.

use std::time::Duration;

use sim_core::ffi::{Array, Out};
use sim_core::handles::Handle;
use sim_core::settings::{SETTINGS, Sabotage};
use sim_core::{calls, require, threads};

use super::{call, valid};
use crate::faults::{self, HANDLING};
use crate::signal::{Condition, SIGNALS, Signal};
use crate::status::{Result, Status};

fn create(value: i64, count: u32, consumers: &Array<Handle>, signal: Out<Handle>) -> Result {
    consumers.get(count as usize)?;
    Ok(signal.put(SIGNALS.add(Signal::new(value)))?)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_create(
    value: i64,
    count: u32,
    consumers: Array<Handle>,
    signal: Out<Handle>,
) -> Status {
    call("hsa_signal_create", || create(value, count, &consumers, signal))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_create(
    value: i64,
    count: u32,
    consumers: Array<Handle>,
    _: u64,
    signal: Out<Handle>,
) -> Status {
    call("hsa_amd_signal_create", || create(value, count, &consumers, signal))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_destroy(signal: Handle) -> Status {
    call("hsa_signal_destroy", || {
        valid(signal != 0)?;
        let in_use = SIGNALS.remove(signal).is_in_use();
        require!(
            !in_use || faults::any_has_faulted(),
            "a signal is destroyed while a queue or a copy needs it"
        );
        Ok(())
    })
}

macro_rules! loads {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(signal: Handle) -> i64 {
            calls::record(stringify!($name));
            let value = SIGNALS.get(signal).load();
            if SETTINGS.sabotage == Sabotage::NoSync { 0 } else { value }
        }
    )*};
}

macro_rules! updates {
    ($($change:expr => $($name:ident)*;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name(signal: Handle, operand: i64) {
            calls::record(stringify!($name));
            SIGNALS.get(signal).update(|value| $change(value, operand));
        }
    )*)*};
}

macro_rules! waits {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(signal: Handle, condition: u32, operand: i64, limit: u64, _: u32) -> i64 {
            calls::record(stringify!($name));
            let (signal, condition) = (SIGNALS.get(signal), Condition::new(condition, operand));
            match SETTINGS.sabotage {
                Sabotage::NoSync => condition.example(),
                _ => signal.wait(condition, Duration::from_nanos(limit)),
            }
        }
    )*};
}

loads! { hsa_signal_load_relaxed hsa_signal_load_scacquire }
waits! { hsa_signal_wait_relaxed hsa_signal_wait_scacquire }
updates! {
    |_, stored| stored => hsa_signal_store_relaxed hsa_signal_store_screlease
        hsa_signal_silent_store_relaxed hsa_signal_silent_store_screlease;
    i64::wrapping_add => hsa_signal_add_relaxed hsa_signal_add_scacquire
        hsa_signal_add_screlease hsa_signal_add_scacq_screl;
    i64::wrapping_sub => hsa_signal_subtract_relaxed hsa_signal_subtract_scacquire
        hsa_signal_subtract_screlease hsa_signal_subtract_scacq_screl;
}

/// The handler is called again for as long as it returns true.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_async_handler(
    signal: Handle,
    condition: u32,
    operand: i64,
    handler: Option<extern "C" fn(i64, usize) -> bool>,
    data: usize,
) -> Status {
    call("hsa_amd_signal_async_handler", || {
        let handler = handler.ok_or(Status::INVALID_ARGUMENT)?;
        let (signal, condition) = (SIGNALS.get(signal), Condition::new(condition, operand));
        threads::spawn(move || {
            loop {
                let value = signal.wait(condition, Duration::MAX);
                let _handling = HANDLING.lock().unwrap();
                if !handler(value, data) {
                    break;
                }
            }
        });
        Ok(())
    })
}
