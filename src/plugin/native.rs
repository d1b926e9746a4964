//! A plugin with this runtime's own interface: its C table, checked once and then called through methods.

use std::ffi::{CStr, c_void};
use std::{mem, ptr};

use omptarget_plugin::Fault;
use omptarget_plugin::abi::{DeviceInfo, GetPlugin, IndirectCall, PluginTable, Request, Symbol, SymbolKind};
use omptarget_plugin::batch::Op;
use omptarget_plugin::elf::Machine;

use super::OpenError;
use super::services::SERVICES;

pub struct Native {
    pub table: Box<PluginTable>,
    /// Kept beside the table, since every construct calls it.
    submit: unsafe extern "C" fn(u32, *const Op, usize, *mut Fault) -> bool,
}

/// One of the table's functions, all of which `new` has found to be there.
macro_rules! function {
    ($plugin:expr, $name:ident) => {
        $plugin.table.$name.expect("checked on opening")
    };
}
pub(super) use function;

impl Native {
    /// # Safety
    /// `get` is the entry point of a plugin that is never unloaded.
    pub unsafe fn new(get: GetPlugin) -> Result<Self, OpenError> {
        // SAFETY: the caller's promise. The table is read only as far as its size and its revision
        // say, and zeros are null functions.
        let table = unsafe {
            let given = get(&SERVICES);
            let size = given.cast::<usize>().as_ref().copied().unwrap_or(0);
            if size < mem::offset_of!(PluginTable, begin) {
                return Err(OpenError::Table);
            }
            let mut table = mem::zeroed::<PluginTable>();
            let length = size.min(match (&raw const (*given).version).read() {
                0 => return Err(OpenError::Revision),
                1 => mem::offset_of!(PluginTable, load_driver),
                _ => size_of::<PluginTable>(),
            });
            // A size that ends within a function's pointer leaves that function out.
            let length = length - length % size_of::<usize>();
            ptr::copy_nonoverlapping(given.cast::<u8>(), (&raw mut table).cast(), length);
            table
        };
        macro_rules! require {
            ($($name:ident)*) => { $(table.$name.ok_or(OpenError::Missing(stringify!($name)))?;)* };
        }
        require!(start describe check_image open_device allocate free pin unpin);
        require!(stage_image load_image find_symbol construct_image finalize_image unload_image);
        if table.begin.is_some() {
            require!(poll);
        }
        if table.lend.is_some() {
            require!(wait_for_loan end_loan);
        }
        if table.queue.is_some() {
            require!(query wait drop_downloads release);
        }
        Ok(Self { submit: table.submit.ok_or(OpenError::Missing("submit"))?, table: Box::new(table) })
    }

    pub fn machine(&self) -> Machine {
        Machine(self.table.elf_machine)
    }

    pub fn is_accelerator(&self) -> bool {
        self.table.is_accelerator
    }

    pub fn start(&self) -> Result<u32, Box<Fault>> {
        let mut count = 0;
        // SAFETY: both results can be written.
        unsafe { Fault::catch(|fault| function!(self, start)(&mut count, fault)) }.map(|()| count)
    }

    pub fn describe(&self, device: u32) -> DeviceInfo {
        let mut info = DeviceInfo::default();
        // SAFETY: the result can be written.
        unsafe { function!(self, describe)(device, &mut info) };
        info
    }

    pub fn check_image(&self, device: u32, image: &[u8]) -> Result<(), Box<Fault>> {
        // SAFETY: the image lives through the call.
        unsafe {
            Fault::catch(|fault| function!(self, check_image)(device, image.as_ptr(), image.len(), fault))
        }
    }

    pub fn open_device(&self, device: u32, number: i32) -> Result<(), Box<Fault>> {
        // SAFETY: the fault can be written.
        unsafe { Fault::catch(|fault| function!(self, open_device)(device, number, fault)) }
    }

    pub fn stage_image(&'static self, device: u32, image: &[u8]) -> Result<NativeImage, Box<Fault>> {
        let mut handle = ptr::null_mut();
        // SAFETY: the image lives through the call, and both results can be written.
        unsafe {
            Fault::catch(|fault| {
                function!(self, stage_image)(device, image.as_ptr(), image.len(), &mut handle, fault)
            })
        }?;
        Ok(NativeImage { plugin: self, handle })
    }

    pub fn allocate(&self, device: u32, request: Request) -> Result<usize, Box<Fault>> {
        let mut address = 0;
        // SAFETY: both results can be written.
        unsafe { Fault::catch(|fault| function!(self, allocate)(device, request, &mut address, fault)) }
            .map(|()| address)
    }

    /// # Safety
    /// `address` came from `allocate` with this request, and is no longer used.
    pub unsafe fn free(&self, device: u32, request: Request, address: usize) {
        // SAFETY: the caller's promise.
        unsafe { function!(self, free)(device, request, address) }
    }

    pub fn pin(&self, device: u32, host: usize, size: usize) -> Result<usize, Box<Fault>> {
        let mut address = 0;
        // SAFETY: both results can be written.
        unsafe { Fault::catch(|fault| function!(self, pin)(device, host, size, &mut address, fault)) }
            .map(|()| address)
    }

    pub fn unpin(&self, device: u32, host: usize) -> Result<(), Box<Fault>> {
        // SAFETY: the fault can be written.
        unsafe { Fault::catch(|fault| function!(self, unpin)(device, host, fault)) }
    }

    /// # Safety
    /// Every address in `ops` is valid for what the operation does with it.
    #[inline(always)]
    pub unsafe fn submit(&self, device: u32, ops: &[Op]) -> Result<(), Box<Fault>> {
        // SAFETY: the caller's promise.
        unsafe { Fault::catch(|fault| (self.submit)(device, ops.as_ptr(), ops.len(), fault)) }
    }
}

/// Dropping it unloads it.
pub struct NativeImage {
    plugin: &'static Native,
    handle: *mut c_void,
}

// SAFETY: the plugin interface lets any thread use an image, several at once.
unsafe impl Send for NativeImage {}
// SAFETY: as above.
unsafe impl Sync for NativeImage {}

impl NativeImage {
    pub fn load(&self) -> Result<(), Box<Fault>> {
        // SAFETY: the handle is live until `self` is dropped.
        unsafe { Fault::catch(|fault| function!(self.plugin, load_image)(self.handle, fault)) }
    }

    pub fn find(&self, kind: SymbolKind, name: &CStr, occurrence: u32) -> Result<usize, Box<Fault>> {
        let (symbol, mut found) = (Symbol { kind, occurrence, name: name.as_ptr() }, 0);
        // SAFETY: the handle is live, the name lives through the call, and both results can be written.
        unsafe {
            Fault::catch(|fault| function!(self.plugin, find_symbol)(self.handle, symbol, &mut found, fault))
        }?;
        Ok(found)
    }

    pub fn bind_import(&self, name: &CStr, address: usize) -> Result<(), Box<Fault>> {
        // SAFETY: the handle is live until `self` is dropped, and the name lives through the call.
        unsafe {
            Fault::catch(|fault| {
                function!(self.plugin, bind_import)(self.handle, name.as_ptr(), address, fault)
            })
        }
    }

    pub fn construct(&self, calls: &[IndirectCall]) -> Result<(), Box<Fault>> {
        // SAFETY: the handle is live until `self` is dropped, and the table lives through the call.
        unsafe {
            Fault::catch(|fault| {
                function!(self.plugin, construct_image)(self.handle, calls.as_ptr(), calls.len(), fault)
            })
        }
    }

    pub fn finalize(&self) -> Result<(), Box<Fault>> {
        // SAFETY: the handle is live until `self` is dropped.
        unsafe { Fault::catch(|fault| function!(self.plugin, finalize_image)(self.handle, fault)) }
    }
}

impl Drop for NativeImage {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { function!(self.plugin, unload_image)(self.handle) }
    }
}
