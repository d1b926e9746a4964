//! Faults, which HSA reports on a thread of its own while the signals that we wait for stay as they are.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use hsa_sys::*;
use omptarget_gpu::{Result, lock};
use omptarget_plugin::{Fault, log};
use once_cell::race::OnceBox;

use crate::runtime::{Runtime, call};

/// Of one GPU. It never recovers.
pub struct Health {
    hsa: &'static Runtime,
    agent: u64,
    /// For each of our streams, whether it has work on it.
    streams: Mutex<Vec<Weak<AtomicBool>>>,
    fault: OnceBox<Fault>,
}

static ALL: OnceBox<Vec<Health>> = OnceBox::new();

impl Health {
    /// One for each GPU, in order. Threads that race get the same ones.
    pub fn of_all(hsa: &'static Runtime, gpus: &[hsa_agent_t]) -> &'static [Self] {
        let health = |agent: &hsa_agent_t| Self {
            hsa,
            agent: agent.handle,
            streams: Mutex::default(),
            fault: OnceBox::new(),
        };
        if ALL.set(Box::new(gpus.iter().map(health).collect())).is_ok() && !gpus.is_empty() {
            // SAFETY: the handler is a function of a library that is never unloaded.
            let set = unsafe {
                call!(hsa, hsa_amd_register_system_event_handler(Some(on_event), std::ptr::null_mut()))
            };
            if let Err(fault) = set {
                log::debug(&format!("memory faults are left to another handler: {fault}"));
            }
        }
        ALL.get().expect("just set")
    }

    /// Gives the flag in which a new stream says that it has work.
    pub fn add_stream(&self) -> Arc<AtomicBool> {
        let (mut streams, is_busy) = (lock(&self.streams), Arc::default());
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&is_busy));
        is_busy
    }

    fn has_our_work(&self) -> bool {
        let streams = lock(&self.streams);
        streams.iter().filter_map(Weak::upgrade).any(|is_busy| is_busy.load(Ordering::Acquire))
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(Box::new(fault.clone())))
    }

    /// Only the first is kept, since it causes the others.
    pub fn report(&self, fault: Box<Fault>) {
        self.fault.get_or_init(|| fault);
    }
}

/// # Safety
/// `health` is a `&'static Health`.
pub unsafe extern "C" fn on_queue_error(status: hsa_status_t, _: *mut hsa_queue_t, health: *mut c_void) {
    // SAFETY: the caller's promise.
    let health = unsafe { &*health.cast::<Health>() };
    health.report(Fault::other(format_args!("queue error {}", health.hsa.words(status))));
}

/// Anything but success leaves the event to HSA, which ends the process. So goes a fault that cannot be ours.
unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: the event lives through the call, and its type says which member it has.
    let info = unsafe {
        if (*event).event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT {
            return HSA_STATUS_ERROR;
        }
        (*event).__bindgen_anon_1.memory_fault
    };
    let is_ours = |health: &&Health| health.agent == info.agent.handle && health.has_our_work();
    let Some(health) = ALL.get().into_iter().flatten().find(is_ours) else { return HSA_STATUS_ERROR };
    let mut fault = Fault::other(format_args!("memory access fault (reasons {:#x})", info.fault_reason_mask));
    fault.address = info.virtual_address as usize;
    health.report(fault);
    HSA_STATUS_SUCCESS
}
