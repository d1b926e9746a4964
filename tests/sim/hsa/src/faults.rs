//! Tells the program that a kernel has faulted. Its packet never completes, nor does any later dispatch.

use std::process;
use std::sync::Mutex;

use sim_core::handles::Handle;
use sim_core::memory::Gpus;
use sim_core::twin::Fault;

use crate::status::Status;
use crate::topology::Agent;

const GPU_MEMORY_FAULT_EVENT: u32 = 0;
const PAGE_NOT_PRESENT: u32 = 1;

/// `hsa_amd_event_t`, as a memory fault fills it.
#[repr(C)]
pub struct Event {
    kind: u32,
    agent: Handle,
    address: u64,
    reasons: u32,
}

pub type EventHandler = extern "C" fn(&Event, usize) -> Status;
pub type QueueHandler = extern "C" fn(Status, usize, usize);

/// With the data to pass to each.
pub static EVENT_HANDLERS: Mutex<Vec<(EventHandler, usize)>> = Mutex::new(Vec::new());
/// Held while any of the program's handlers runs, since the real runtime has one thread for them all.
pub static HANDLING: Mutex<()> = Mutex::new(());
static FAULTED: Mutex<Gpus> = Mutex::new(Gpus::NONE);

pub fn has_faulted(gpu: usize) -> bool {
    FAULTED.lock().unwrap().contains(gpu)
}

pub fn any_has_faulted() -> bool {
    *FAULTED.lock().unwrap() != Gpus::NONE
}

/// `tell_queue` calls the queue's own handler, and says whether there was one.
pub fn report(gpu: usize, fault: Fault, tell_queue: impl FnOnce(Status) -> bool) {
    {
        let mut faulted = FAULTED.lock().unwrap();
        if faulted.contains(gpu) {
            return;
        }
        *faulted = faulted.with(gpu);
    }
    let _handling = HANDLING.lock().unwrap();
    let handled = match fault {
        Fault::Memory { address } => {
            let agent = Agent::Gpu(gpu).handle();
            let event = Event { kind: GPU_MEMORY_FAULT_EVENT, agent, address, reasons: PAGE_NOT_PRESENT };
            let handlers = EVENT_HANDLERS.lock().unwrap().clone();
            handlers.into_iter().filter(|&(handler, data)| handler(&event, data) == Status::SUCCESS).count()
                > 0
        }
        Fault::Assertion | Fault::Trap => tell_queue(Status::EXCEPTION),
    };
    // As the real runtime does.
    if !handled {
        eprintln!("sim: nothing handles a fault of GPU {gpu}: {fault:x?}");
        process::abort();
    }
}
