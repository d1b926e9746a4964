//! The devices, each with its table and its memory.

mod allocator;
pub mod list;
mod owners;
mod pool;
mod size_class;
mod thread_cache;

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub use allocator::Allocator;
use omptarget_plugin::Fault;
use omptarget_plugin::abi::{self, DeviceInfo};
use omptarget_plugin::batch::Op;
use once_cell::race::OnceBox;
pub use pool::{Pool, SpareChunks};
pub use size_class::Layout;

use crate::mapping::Table;
use crate::observe::{self, event::DeviceEvent};
use crate::plugin::{Plugin, Queueing};

/// A device that has a number. Nothing of it is started until it is used.
pub struct Device {
    pub number: u8,
    pub plugin: &'static Plugin,
    /// The plugin's own number for it.
    pub index: u32,
    pub info: DeviceInfo,
    pub queueing: Queueing,
    announcement: Once,
    open: OnceBox<OpenDevice>,
}

/// A device in use.
pub struct OpenDevice {
    pub device: &'static Device,
    pub table: Table,
    pub pool: Pool,
    /// The registry's generation when the table last had every library's variables.
    pub generation: AtomicU64,
    /// Whether the table has ever had an `indirect` function.
    pub has_functions: AtomicBool,
}

bitflags::bitflags! {
    /// What a plugin says of a device. The plugin interface explains each.
    #[derive(Clone, Copy)]
    pub struct Capabilities: u32 {
        const HOST_MEMORY_REACHABLE = abi::HOST_MEMORY_REACHABLE;
        const IMMEDIATE_COPIES = abi::IMMEDIATE_COPIES;
        const COSTLY_CALLS = abi::COSTLY_CALLS;
        const ZERO_COPY = abi::ZERO_COPY;
        const STOPS_AT_EXIT = abi::STOPS_AT_EXIT;
    }
}

impl Device {
    #[inline]
    pub fn has(&self, capability: Capabilities) -> bool {
        Capabilities::from_bits_retain(self.info.capabilities).contains(capability)
    }

    #[inline]
    pub fn if_open(&self) -> Option<&OpenDevice> {
        self.open.get()
    }

    /// Threads may race.
    pub fn open(&'static self) -> Result<&'static OpenDevice, Box<Fault>> {
        self.open.get_or_try_init(|| {
            observe::startup::timed("open device", || {
                self.plugin.open_device(self.index, self.number.into())
            })?;
            // Other threads wait here, so that a tool learns of the device before any work on it.
            self.announcement.call_once(|| {
                tracing::debug!("device {}: opened", self.number);
                observe::tell_of_device(
                    self.number,
                    DeviceEvent::Opened { name: &self.info.name.to_string() },
                );
            });
            Ok(Box::new(OpenDevice {
                device: self,
                table: Table::new(self.number),
                pool: Pool::new(self),
                generation: AtomicU64::new(0),
                has_functions: AtomicBool::new(false),
            }))
        })
    }

    /// # Safety
    /// The device is open, and every address in `ops` is valid for what the operation does with it.
    #[inline(always)]
    pub unsafe fn submit(&self, ops: &[Op]) -> Result<(), Box<Fault>> {
        // SAFETY: the caller's promise.
        unsafe { self.plugin.submit(self.index, ops) }
    }
}

impl OpenDevice {
    #[inline]
    pub fn is_current(&self, generation: u64) -> bool {
        self.generation.load(Ordering::Acquire) == generation
    }
}
