//! A classic plugin's life: starting, opening devices, and stopping at exit.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use libloading::os::unix::Library;
use omptarget_plugin::abi::{DeviceInfo, HOST_MEMORY_REACHABLE, STOPS_AT_EXIT};
use omptarget_plugin::elf::Machine;
use omptarget_plugin::{Fault, FaultKind, Text};

use super::functions::{DeviceImage, Entries, Functions, Status};
use crate::abi::Requirements;
use crate::plugin::OpenError;

/// What `init_requires` is told when a program requires nothing.
const REQUIRES_NONE: u64 = 1;

/// Its mutexes need no rank. They stand in for the locks under which LLVM calls a plugin, and are held
/// only by a thread that `fork` waits for.
pub struct Classic {
    name: String,
    /// The interface does not tell, but the names of LLVM's own plugins do.
    pub machine: Option<Machine>,
    pub(super) functions: Functions,
    started: OnceLock<Result<u32, Box<Fault>>>,
    required: AtomicU64,
    /// Locked to open a device or load an image, which plugins expect of one thread at a time.
    open_devices: Mutex<BTreeSet<u32>>,
    /// What `data_alloc` gave, by device and aligned address.
    pub(super) allocations: Mutex<BTreeMap<(u32, usize), usize>>,
    has_loaded: AtomicBool,
    is_stopped: AtomicBool,
}

/// The interface has nothing but a status, so the function's name is all that can be told.
pub(super) fn check(function: impl Display, status: Status) -> Result<(), Box<Fault>> {
    if status == 0 { Ok(()) } else { Err(Fault::other(format_args!("__tgt_rtl_{function} failed"))) }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn machine_named(name: &str) -> Option<Machine> {
    match name {
        "x86_64" => Some(Machine::X86_64),
        "aarch64" => Some(Machine::AARCH64),
        "ppc64" => Some(Machine::PPC64),
        "cuda" => Some(Machine::CUDA),
        "amdgpu" => Some(Machine::AMDGPU),
        _ => None,
    }
}

unsafe extern "C" {
    fn __cxa_atexit(
        handler: unsafe extern "C" fn(*const c_void),
        plugin: *const c_void,
        module: usize,
    ) -> c_int;
}

/// Runs before the plugin's own destructors, after which it must not be called.
unsafe extern "C" fn stop(plugin: *const c_void) {
    // SAFETY: `precede_exit_handlers` passed a plugin that lives for good.
    let plugin = unsafe { &*plugin.cast::<Classic>() };
    if plugin.is_stopped.swap(true, Ordering::AcqRel) {
        return;
    }
    // A constructor in an image that is being loaded may be what has called `exit`.
    let Ok(open_devices) = plugin.open_devices.try_lock() else { return };
    // SAFETY: the plugin has started and these devices are open. A failure can no longer matter.
    unsafe {
        for &device in open_devices.iter() {
            plugin.functions.deinit_device.map(|deinit| deinit(device as i32));
        }
        plugin.functions.deinit_plugin.map(|deinit| deinit());
    }
}

impl Classic {
    /// # Safety
    /// The library's symbols are what their names say, and it is never unloaded.
    pub unsafe fn new(library: &Library, name: &str) -> Result<Self, OpenError> {
        Ok(Self {
            name: name.into(),
            machine: machine_named(name),
            // SAFETY: the caller's promise.
            functions: unsafe { Functions::find(library) }?,
            started: OnceLock::new(),
            required: AtomicU64::new(0),
            open_devices: Mutex::default(),
            allocations: Mutex::default(),
            has_loaded: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
        })
    }

    pub fn is_accelerator(&self) -> bool {
        self.machine != Some(Machine::HOST)
    }

    /// The functions, while they may be called.
    pub(super) fn running(&self) -> Result<&Functions, Box<Fault>> {
        if self.is_stopped.load(Ordering::Acquire) {
            let why = format_args!("the classic {} plugin has stopped, as the program is exiting", self.name);
            return Err(Fault::new(FaultKind::UNAVAILABLE, why));
        }
        Ok(&self.functions)
    }

    /// No other thread opens a device or loads an image while the result lives.
    pub(super) fn setting_up(&self) -> MutexGuard<'_, BTreeSet<u32>> {
        lock(&self.open_devices)
    }

    pub fn start(&'static self) -> Result<u32, Box<Fault>> {
        let start = || {
            let functions = &self.functions;
            // SAFETY: these are the first calls, in the interface's order.
            let count = unsafe {
                check("init_plugin", functions.init_plugin.map_or(0, |init| init()))?;
                (functions.number_of_devices)()
            };
            self.precede_exit_handlers();
            let devices = u32::try_from(count).ok().filter(|&count| count > 0);
            devices.ok_or_else(|| Fault::other(format_args!("__tgt_rtl_number_of_devices gave {count}")))
        };
        self.started.get_or_init(start).clone()
    }

    /// Stops the plugin ahead of every exit handler that it has set so far.
    fn precede_exit_handlers(&'static self) {
        // SAFETY: the handler is a function of a library that is never unloaded.
        unsafe { __cxa_atexit(stop, ptr::from_ref(self).cast(), 0) };
    }

    /// At its first load, LLVM 16's host plugin sets one more, which unmaps the images.
    pub(super) fn note_load(&'static self) {
        if !self.has_loaded.swap(true, Ordering::Relaxed) {
            self.precede_exit_handlers();
        }
    }

    pub fn require(&self, requirements: Requirements) {
        self.required.fetch_or(requirements.bits(), Ordering::Relaxed);
    }

    fn required(&self) -> Requirements {
        Requirements::from_bits_retain(self.required.load(Ordering::Relaxed))
    }

    pub fn describe(&self, device: u32, also: Requirements) -> DeviceInfo {
        // The plugin cannot be asked, so a program that requires it is believed.
        let reaches_host =
            !self.is_accelerator() || (self.required() | also).contains(Requirements::UNIFIED_SHARED_MEMORY);
        DeviceInfo {
            name: Text::new(&format!("device {device} of the classic {} plugin", self.name)),
            uid: Text::new(&format!("classic-{}-{device}", self.name)),
            capabilities: STOPS_AT_EXIT | if reaches_host { HOST_MEMORY_REACHABLE } else { 0 },
            ..DeviceInfo::default()
        }
    }

    pub fn check_image(&self, image: &[u8]) -> Result<(), Box<Fault>> {
        let (bytes, entries) = (image.as_ptr_range(), Entries { begin: ptr::null(), end: ptr::null() });
        let image = DeviceImage { begin: bytes.start, end: bytes.end, entries };
        // SAFETY: the image lives through the call.
        match unsafe { (self.running()?.is_valid_binary)(&image) } {
            0 => Err(Fault::other("__tgt_rtl_is_valid_binary gave 0")),
            _ => Ok(()),
        }
    }

    pub fn open_device(&self, device: u32) -> Result<(), Box<Fault>> {
        let (functions, mut open_devices) = (self.running()?, self.setting_up());
        if !open_devices.contains(&device) {
            let flags = if self.required().is_empty() { REQUIRES_NONE } else { self.required().bits() };
            // SAFETY: the plugin has started, and counted this device.
            check("init_device", unsafe {
                functions.init_requires.map(|announce| announce(flags));
                (functions.init_device)(device as i32)
            })?;
            open_devices.insert(device);
        }
        Ok(())
    }
}
