//! Plugins as loaded in the program. The worker's own lists the devices, and the host plugin performs the copies.

use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use libloading::os::unix::Library;
use omptarget_plugin::abi::{DeviceInfo, ENTRY_POINT, GetPlugin, PluginTable};
use omptarget_plugin::batch::{Op, Route};
use omptarget_plugin::{Fault, StridedCopy, log};

use crate::worker::{self, DeviceKind};

pub struct Local {
    table: &'static PluginTable,
    for_copies: &'static PluginTable,
    pub count: u32,
    pub memory: u64,
}

static LOCAL: OnceLock<Local> = OnceLock::new();

/// Returns the plugin and its count of devices.
fn open(kind: DeviceKind) -> Result<(&'static PluginTable, u32), Box<Fault>> {
    let mut count = 0;
    // SAFETY: it is a plugin of this installation, and is never closed.
    unsafe {
        let library = ManuallyDrop::new(Library::new(worker::plugin_file(kind)).map_err(Fault::other)?);
        let get = library.get::<GetPlugin>(ENTRY_POINT.to_bytes_with_nul()).map_err(Fault::other)?;
        let table = &*get(log::services().expect("the runtime has connected"));
        Fault::catch(|fault| table.start.expect("no plugin lacks it")(&mut count, fault))?;
        Ok((table, count))
    }
}

pub fn start() -> Result<&'static Local, Box<Fault>> {
    let ((for_copies, _), (table, count)) = (open(DeviceKind::Cpu)?, open(DeviceKind::chosen())?);
    let local = Local { table, for_copies, count, memory: 0 };
    Ok(LOCAL.get_or_init(|| Local { memory: local.describe(0).memory, ..local }))
}

/// Call this only after `start`.
pub fn get() -> &'static Local {
    LOCAL.wait()
}

impl Local {
    pub fn describe(&self, device: u32) -> DeviceInfo {
        let mut info = DeviceInfo::default();
        // SAFETY: there is room for the result.
        self.table.describe.inspect(|describe| unsafe { describe(device, &mut info) });
        info
    }

    pub fn check_image(&self, device: u32, image: &[u8]) -> Result<(), Box<Fault>> {
        let check = self.table.check_image.expect("no plugin lacks it");
        // SAFETY: the pointer and the length come from one slice.
        unsafe { Fault::catch(|fault| check(device, image.as_ptr(), image.len(), fault)) }
    }
}

/// # Safety
/// Both sides are valid in the program's own memory.
pub unsafe fn copy(copy: &StridedCopy) {
    let (route, submit) = (Route::Upload, get().for_copies.submit.expect("no plugin lacks it"));
    let op = match *copy {
        StridedCopy { rank: 0, destination, source, run: size, .. } => {
            Op::Copy { route, destination, source, size }
        }
        _ => Op::Strided { route, copy },
    };
    // SAFETY: the caller guarantees both sides. The host plugin can copy without an open device.
    unsafe { Fault::catch(|fault| submit(0, &op, 1, fault)) }.expect("a copy in memory cannot fail");
}
