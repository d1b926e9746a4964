//! The connection to a tool, and what it is told of devices and images.

use std::collections::BTreeMap;
use std::ffi::{CString, c_int};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use once_cell::race::OnceBox;

use super::abi::{Connection, Data, Functions, Lookup};
use super::tracing;
use crate::abi::libomp;
use crate::observe::event::DeviceEvent;
use crate::observe::listeners::Listeners;
use crate::support::sync::{Mutex, Rank};

/// `ompt_addr_none`, for the addresses of an image that are not known.
const NO_ADDRESS: usize = usize::MAX;

static FUNCTIONS: OnceBox<Functions> = OnceBox::new();
static IS_FINALIZED: AtomicBool = AtomicBool::new(false);
/// The devices that the tool knows, each with its images.
static KNOWN: Mutex<BTreeMap<u8, Vec<u64>>> = Mutex::new(Rank::ToolDevices, BTreeMap::new());

/// `None` unless a tool is active.
pub(super) fn functions() -> Option<&'static Functions> {
    FUNCTIONS.get().filter(|_| !IS_FINALIZED.load(Ordering::Acquire))
}

/// Whether the tool wants a callback just before and just after each operation.
pub fn brackets_operations() -> bool {
    functions().is_some_and(|tool| tool.data_op_emi.is_some() || tool.submit_emi.is_some())
}

/// libomp answers, at once, only if a tool is active. Threads may race.
pub fn connect() {
    unsafe extern "C" fn initialize(lookup: Lookup, _: c_int, _: *mut Data) -> c_int {
        // SAFETY: libomp passes that function.
        FUNCTIONS.get_or_init(|| Box::new(unsafe { Functions::find(lookup) }));
        Listeners::OMPT.switch(functions().is_some());
        1
    }
    extern "C" fn after_tool(_: *mut Data) {
        IS_FINALIZED.store(true, Ordering::Release);
    }
    static CONNECTION: Connection = Connection { initialize, finalize: after_tool, data: 0 };
    // SAFETY: it is an `ompt_start_tool_result_t` that lasts, and that libomp only reads.
    unsafe { libomp::connect_tool(ptr::from_ref(&CONNECTION).cast()) };
}

pub fn on_device_event(device: u8, event: DeviceEvent) {
    let Some(tool) = functions() else { return };
    let text = |text: &str| CString::new(text).unwrap_or_default();
    // SAFETY: the callbacks get what OpenMP says, with no lock of ours held.
    unsafe {
        match event {
            DeviceEvent::Opened { name } => {
                KNOWN.lock().insert(device, Vec::new());
                if let Some(callback) = tool.device_initialize {
                    // Tools keep this string.
                    callback(
                        device.into(),
                        text(name).into_raw(),
                        tracing::handle(device),
                        tracing::lookup,
                        ptr::null(),
                    );
                }
            }
            DeviceEvent::Loaded { library, file, image } => {
                KNOWN.lock().entry(device).or_default().push(library);
                if let Some(callback) = tool.device_load {
                    callback(
                        device.into(),
                        text(file).as_ptr(),
                        -1,
                        NO_ADDRESS,
                        image.size(),
                        image.start,
                        NO_ADDRESS,
                        library,
                    );
                }
            }
            DeviceEvent::Unloaded { library } => {
                let was_known = KNOWN
                    .lock()
                    .get_mut(&device)
                    .and_then(|all| all.extract_if(.., |known| *known == library).next());
                was_known.and(tool.device_unload).inspect(|callback| callback(device.into(), library));
            }
        }
    }
}

/// Hands over the last records, and takes leave of each device. It must come before libomp ends the tool.
pub fn finalize() {
    let Some(tool) = functions().filter(|_| !IS_FINALIZED.swap(true, Ordering::AcqRel)) else { return };
    let known = mem::take(&mut *KNOWN.lock());
    for (device, libraries) in known {
        tracing::stop(tracing::handle(device));
        // SAFETY: the callbacks get what OpenMP says, with no lock of ours held.
        unsafe {
            tool.device_unload.inspect(|callback| {
                libraries.iter().rev().for_each(|&library| callback(device.into(), library))
            });
            tool.device_finalize.inspect(|callback| callback(device.into()));
        }
    }
}

pub fn freeze() -> impl Sized {
    (KNOWN.lock(), tracing::TRACES.lock())
}
