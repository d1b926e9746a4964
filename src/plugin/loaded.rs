//! An opened plugin, whichever interface it has.

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use omptarget_plugin::Fault;
use omptarget_plugin::abi::{DeviceInfo, ENTRY_POINT, GetPlugin, IndirectCall, Request, SymbolKind};
use omptarget_plugin::batch::Op;
use omptarget_plugin::elf::Machine;
use once_cell::race::OnceBox;

use super::OpenError;
use super::classic::{self, Classic};
use super::native::{self, Native};
use crate::abi::{OffloadEntry, Requirements};
use crate::support::sync::assert_no_lock_held;

pub struct Plugin {
    pub name: String,
    pub path: PathBuf,
    interface: Interface,
    started: OnceBox<Result<u32, Box<Fault>>>,
}

enum Interface {
    Native(Native),
    Classic(&'static Classic),
}

/// Calls the method of this name on whichever interface the plugin has.
macro_rules! forward {
    ($plugin:expr, $method:ident($($argument:expr),*)) => {
        match &$plugin.interface {
            Interface::Native(plugin) => plugin.$method($($argument),*),
            Interface::Classic(plugin) => plugin.$method($($argument),*),
        }
    };
}

impl Plugin {
    pub(super) fn open(path: &Path, name: &str) -> Result<Self, OpenError> {
        assert_no_lock_held();
        // SAFETY: the user or the installation put this library forward as a plugin, so its symbols are
        // what their names say. It is never unloaded.
        let interface = unsafe {
            let library = ManuallyDrop::new(Library::open(Some(path), RTLD_NOW | RTLD_LOCAL)?);
            match library.get::<GetPlugin>(ENTRY_POINT.to_bytes_with_nul()) {
                Ok(get) => Interface::Native(Native::new(*get)?),
                Err(_) => Interface::Classic(Box::leak(Box::new(Classic::new(&library, name)?))),
            }
        };
        Ok(Self { name: name.into(), path: path.into(), interface, started: OnceBox::new() })
    }

    pub(super) fn native(&self) -> Option<&Native> {
        match &self.interface {
            Interface::Native(plugin) => Some(plugin),
            Interface::Classic(_) => None,
        }
    }

    /// What its images are for. A classic plugin may not tell.
    pub fn machine(&self) -> Option<Machine> {
        match &self.interface {
            Interface::Native(plugin) => Some(plugin.machine()),
            Interface::Classic(plugin) => plugin.machine,
        }
    }

    /// Whether it is worth starting the plugin to ask about an image for this machine.
    pub fn may_take(&self, machine: Machine) -> bool {
        self.machine().is_none_or(|own| own == machine)
    }

    /// Says what a library requires, for the devices that are described or opened afterwards.
    pub fn require(&self, requirements: Requirements) {
        if let Interface::Classic(plugin) = self.interface {
            plugin.require(requirements);
        }
    }

    pub fn is_accelerator(&self) -> bool {
        forward!(self, is_accelerator())
    }

    /// How many devices the plugin has, or why none.
    pub fn start(&self) -> &Result<u32, Box<Fault>> {
        self.started.get_or_init(|| {
            assert_no_lock_held();
            let started = forward!(self, start());
            match &started {
                Ok(count) => tracing::debug!("plugin {}: {count} devices", self.name),
                Err(why) => tracing::debug!("plugin {}: no devices: {why}", self.name),
            }
            Box::new(started)
        })
    }

    /// What `start` gave, if it has been called.
    pub fn started(&self) -> Option<&Result<u32, Box<Fault>>> {
        self.started.get()
    }

    pub fn describe(&self, device: u32) -> DeviceInfo {
        self.describe_for(device, Requirements::empty())
    }

    /// As it would be described if a library had also required this.
    pub fn describe_for(&self, device: u32, requirements: Requirements) -> DeviceInfo {
        match &self.interface {
            Interface::Native(plugin) => plugin.describe(device),
            Interface::Classic(plugin) => plugin.describe(device, requirements),
        }
    }

    pub fn check_image(&self, device: u32, image: &[u8]) -> Result<(), Box<Fault>> {
        match &self.interface {
            Interface::Native(plugin) => plugin.check_image(device, image),
            Interface::Classic(plugin) => plugin.check_image(image),
        }
    }

    pub fn open_device(&self, device: u32, number: i32) -> Result<(), Box<Fault>> {
        assert_no_lock_held();
        match &self.interface {
            Interface::Native(plugin) => plugin.open_device(device, number),
            Interface::Classic(plugin) => plugin.open_device(device),
        }
    }

    /// `items` are all that will be looked for in the image.
    pub fn stage_image(
        &'static self,
        device: u32,
        image: &[u8],
        items: &Arc<[OffloadEntry]>,
    ) -> Result<StagedImage, Box<Fault>> {
        Ok(StagedImage(match &self.interface {
            Interface::Native(plugin) => Staged::Native(plugin.stage_image(device, image)?),
            Interface::Classic(plugin) => {
                Staged::Classic(classic::ClassicImage::stage(plugin, device, image, items))
            }
        }))
    }

    /// Whether one image can import from another.
    pub fn links_images(&self) -> bool {
        self.native().is_some_and(|plugin| plugin.table.bind_import.is_some())
    }

    /// # Safety
    /// `kernel` is of a loaded image.
    pub unsafe fn label_kernel(&self, kernel: usize, label: &str) {
        if let Some(label_kernel) = self.native().and_then(|plugin| plugin.table.label_kernel) {
            // SAFETY: the caller's promise, and the text lives through the call.
            unsafe { label_kernel(kernel, label.as_ptr(), label.len()) }
        }
    }

    pub fn allocate(&self, device: u32, request: Request) -> Result<usize, Box<Fault>> {
        forward!(self, allocate(device, request))
    }

    /// # Safety
    /// `address` came from `allocate` with this request, and is no longer used.
    pub unsafe fn free(&self, device: u32, request: Request, address: usize) {
        // SAFETY: the caller's promise.
        unsafe { forward!(self, free(device, request, address)) }
    }

    pub fn pin(&self, device: u32, host: usize, size: usize) -> Result<usize, Box<Fault>> {
        forward!(self, pin(device, host, size))
    }

    pub fn unpin(&self, device: u32, host: usize) -> Result<(), Box<Fault>> {
        forward!(self, unpin(device, host))
    }

    /// # Safety
    /// Every address in `ops` is valid for what the operation does with it.
    #[inline(always)]
    pub unsafe fn submit(&self, device: u32, ops: &[Op]) -> Result<(), Box<Fault>> {
        // SAFETY: the caller's promise.
        unsafe { forward!(self, submit(device, ops)) }
    }
}

/// A plugin's copy of an image for one device. Dropping it unloads it, so no lock may be held then.
pub struct StagedImage(Staged);

enum Staged {
    Native(native::NativeImage),
    Classic(classic::ClassicImage),
}

impl StagedImage {
    pub fn load(&self) -> Result<(), Box<Fault>> {
        assert_no_lock_held();
        match &self.0 {
            Staged::Native(image) => image.load(),
            Staged::Classic(image) => image.load(),
        }
    }

    pub fn find(&self, kind: SymbolKind, name: &CStr, occurrence: u32) -> Result<usize, Box<Fault>> {
        assert_no_lock_held();
        match &self.0 {
            Staged::Native(image) => image.find(kind, name, occurrence),
            Staged::Classic(image) => image.find(name, occurrence),
        }
    }

    /// Only if its plugin `links_images`.
    pub fn bind_import(&self, name: &CStr, address: usize) -> Result<(), Box<Fault>> {
        assert_no_lock_held();
        match &self.0 {
            Staged::Native(image) => image.bind_import(name, address),
            Staged::Classic(_) => unreachable!("a classic plugin links no images"),
        }
    }

    pub fn construct(&self, calls: &[IndirectCall]) -> Result<(), Box<Fault>> {
        assert_no_lock_held();
        match &self.0 {
            Staged::Native(image) => image.construct(calls),
            // Its interface has no such step, nor the next.
            Staged::Classic(_) => Ok(()),
        }
    }

    pub fn finalize(&self) -> Result<(), Box<Fault>> {
        assert_no_lock_held();
        match &self.0 {
            Staged::Native(image) => image.finalize(),
            Staged::Classic(_) => Ok(()),
        }
    }
}

impl Drop for StagedImage {
    fn drop(&mut self) {
        assert_no_lock_held();
    }
}
