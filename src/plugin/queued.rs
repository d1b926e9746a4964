//! A plugin's optional functions: batches that end later, and handles for interop objects.

use std::ffi::c_void;
use std::ptr;

use omptarget_plugin::Fault;
use omptarget_plugin::abi::Handles;
use omptarget_plugin::batch::{Granted, Launch, Op};

use super::Plugin;
use super::native::{Native, function};

/// A batch that may still be running.
pub struct Begun {
    plugin: &'static Native,
    handle: *mut c_void,
}

/// A foreign runtime's handles. Dropping it gives them back.
pub struct Loan {
    plugin: &'static Native,
    handle: *mut c_void,
    pub handles: Handles,
}

impl Plugin {
    pub fn can_begin(&self) -> bool {
        self.native().is_some_and(|plugin| plugin.table.begin.is_some())
    }

    /// # Safety
    /// As for `submit`, and the plugin `can_begin`. The device memory stays until the batch is done.
    pub unsafe fn begin(&'static self, device: u32, ops: &[Op]) -> Result<Begun, Box<Fault>> {
        let (plugin, mut handle) = (self.native().expect("it can begin"), ptr::null_mut());
        // SAFETY: the caller's promise.
        unsafe {
            Fault::catch(|fault| {
                function!(plugin, begin)(device, ops.as_ptr(), ops.len(), &mut handle, fault)
            })
        }?;
        Ok(Begun { plugin, handle })
    }

    /// # Safety
    /// The launch's kernel is of a loaded image.
    pub unsafe fn describe_launch(&self, device: u32, launch: &Launch) -> Granted {
        let mut granted = Granted::ONE;
        if let Some(describe) = self.native().and_then(|plugin| plugin.table.describe_launch) {
            // SAFETY: the caller's promise.
            unsafe { describe(device, launch, &mut granted) };
        }
        granted
    }

    /// `None` if the plugin has nothing to lend.
    pub fn lend(&'static self, device: u32, with_queue: bool) -> Result<Option<Loan>, Box<Fault>> {
        let Some((plugin, Some(lend))) = self.native().map(|plugin| (plugin, plugin.table.lend)) else {
            return Ok(None);
        };
        let (mut handles, mut handle) = (Handles::default(), ptr::null_mut());
        // SAFETY: all three results can be written.
        unsafe { Fault::catch(|fault| lend(device, with_queue, &mut handles, &mut handle, fault)) }?;
        Ok(Some(Loan { plugin, handle, handles }))
    }
}

impl Begun {
    /// Gives the batch back unless it is done.
    pub fn poll(self) -> Result<Option<Self>, Box<Fault>> {
        let mut is_done = false;
        // SAFETY: the handle is live, since `self` is used up by the call that ends it.
        unsafe { Fault::catch(|fault| function!(self.plugin, poll)(self.handle, &mut is_done, fault)) }?;
        Ok((!is_done).then_some(self))
    }
}

impl Loan {
    pub fn wait(&self) -> Result<(), Box<Fault>> {
        // SAFETY: the handle is live until `self` is dropped.
        unsafe { Fault::catch(|fault| function!(self.plugin, wait_for_loan)(self.handle, fault)) }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { function!(self.plugin, end_loan)(self.handle) }
    }
}
