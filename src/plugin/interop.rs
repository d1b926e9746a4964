//! A plugin's optional functions for interop objects.

use std::ffi::c_void;
use std::ptr;

use omptarget_plugin::Fault;
use omptarget_plugin::abi::Handles;

use super::Plugin;
use super::native::{Native, function};

/// A foreign runtime's handles. Dropping it gives them back.
pub struct Loan {
    plugin: &'static Native,
    handle: *mut c_void,
    pub handles: Handles,
}

impl Plugin {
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
