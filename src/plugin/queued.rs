//! A plugin's optional functions: batches that end later, and handles for interop objects.

use std::ffi::c_void;
use std::ptr;

use omptarget_plugin::Fault;
use omptarget_plugin::abi::Handles;
use omptarget_plugin::batch::{Granted, Launch, Op};

use super::loaded::{Plugin, checked, function};

/// A batch that may still be running.
pub struct Begun {
    plugin: &'static Plugin,
    handle: *mut c_void,
}

/// A foreign runtime's handles. Dropping it gives them back.
pub struct Loan {
    plugin: &'static Plugin,
    handle: *mut c_void,
    pub handles: Handles,
}

impl Plugin {
    pub fn can_begin(&self) -> bool {
        self.table.begin.is_some()
    }

    /// # Safety
    /// As for `submit`, and the plugin `can_begin`. The device memory stays until the batch is done.
    pub unsafe fn begin(&'static self, device: u32, ops: &[Op]) -> Result<Begun, Box<Fault>> {
        let mut handle = ptr::null_mut();
        // SAFETY: the caller's promise.
        checked(|fault| unsafe {
            function!(self, begin)(device, ops.as_ptr(), ops.len(), &mut handle, fault)
        })?;
        Ok(Begun { plugin: self, handle })
    }

    /// # Safety
    /// The launch's kernel is of a loaded image.
    pub unsafe fn describe_launch(&self, device: u32, launch: &Launch) -> Granted {
        let mut granted = Granted::ONE;
        // SAFETY: the caller's promise.
        self.table.describe_launch.inspect(|describe| unsafe { describe(device, launch, &mut granted) });
        granted
    }

    /// `None` if the plugin has nothing to lend.
    pub fn lend(&'static self, device: u32, with_queue: bool) -> Result<Option<Loan>, Box<Fault>> {
        let Some(lend) = self.table.lend else { return Ok(None) };
        let (mut handles, mut handle) = (Handles::default(), ptr::null_mut());
        // SAFETY: all three results can be written.
        checked(|fault| unsafe { lend(device, with_queue, &mut handles, &mut handle, fault) })?;
        Ok(Some(Loan { plugin: self, handle, handles }))
    }
}

impl Begun {
    /// Gives the batch back unless it is done.
    pub fn poll(self) -> Result<Option<Self>, Box<Fault>> {
        let mut is_done = false;
        // SAFETY: the handle is live, since `self` is used up by the call that ends it.
        checked(|fault| unsafe { function!(self.plugin, poll)(self.handle, &mut is_done, fault) })?;
        Ok((!is_done).then_some(self))
    }
}

impl Loan {
    pub fn wait(&self) -> Result<(), Box<Fault>> {
        // SAFETY: the handle is live until `self` is dropped.
        checked(|fault| unsafe { function!(self.plugin, wait_for_loan)(self.handle, fault) })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { function!(self.plugin, end_loan)(self.handle) }
    }
}
