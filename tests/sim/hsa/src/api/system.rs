//! Initialisation, and what concerns no one agent.

use std::ffi::c_char;
use std::sync::atomic::Ordering;

use sim_core::calls;
use sim_core::ffi::{Out, OutBytes};

use super::Answer::{Flag, U16, U32, U64};
use super::{REFERENCES, answer, call, call_early};
use crate::faults::{EVENT_HANDLERS, EventHandler};
use crate::signal::timestamp;
use crate::status::Status;
use crate::topology::GPUS;

/// Timestamps, and so the limits of waits, count nanoseconds.
const TIMESTAMP_FREQUENCY: u64 = 1_000_000_000;

#[unsafe(no_mangle)]
extern "C" fn hsa_init() -> Status {
    call_early("hsa_init", || {
        if GPUS.is_empty() {
            return Err(Status::OUT_OF_RESOURCES);
        }
        calls::initialise();
        REFERENCES.fetch_add(1, Ordering::Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_shut_down() -> Status {
    call("hsa_shut_down", || {
        REFERENCES.fetch_sub(1, Ordering::Relaxed);
        Ok(())
    })
}

/// This works in any state of the runtime.
#[unsafe(no_mangle)]
extern "C" fn hsa_status_string(status: Status, text: Out<*const c_char>) -> Status {
    calls::record("hsa_status_string");
    match status.text().map(|known| text.put(known.as_ptr())) {
        Some(Ok(())) => Status::SUCCESS,
        _ => Status::INVALID_ARGUMENT,
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_get_info(attribute: u32, value: OutBytes) -> Status {
    let info = || {
        Some(match attribute {
            0 | 1 | 0x207 => U16(1), // VERSION_MAJOR, VERSION_MINOR, EXT_VERSION_MAJOR
            2 => U64(timestamp()),   // TIMESTAMP
            3 => U64(TIMESTAMP_FREQUENCY),
            4 => U64(u64::MAX),  // SIGNAL_MAX_WAIT
            5 => U32(0),         // ENDIANNESS
            6 => U32(1),         // MACHINE_MODEL
            0x201 => Flag(true), // SVM_SUPPORTED
            // SVM_ACCESSIBLE_BY_DEFAULT, XNACK_ENABLED
            0x202 | 0x206 => Flag(GPUS.iter().all(|gpu| gpu.target.has("xnack+"))),
            0x208 => U16(6), // EXT_VERSION_MINOR
            _ => return None,
        })
    };
    call("hsa_system_get_info", || answer(value, info()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_register_system_event_handler(handler: Option<EventHandler>, data: usize) -> Status {
    call("hsa_amd_register_system_event_handler", || {
        EVENT_HANDLERS.lock().unwrap().push((handler.ok_or(Status::INVALID_ARGUMENT)?, data));
        Ok(())
    })
}
