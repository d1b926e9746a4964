//! A plugin's optional functions for a region whose copies and kernel are one batch.

use std::ffi::c_void;
use std::ptr;

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use super::Plugin;
use super::native::{Native, function};

/// Dropping it ends it.
pub struct FusedBatch {
    plugin: &'static Native,
    handle: *mut c_void,
}

// SAFETY: the plugin interface lets any thread wait for a batch's uploads, and end the batch.
unsafe impl Send for FusedBatch {}
// SAFETY: as above. The other functions are unsafe, and name the thread that may call them.
unsafe impl Sync for FusedBatch {}

impl Plugin {
    pub fn can_fuse(&self) -> bool {
        self.native().is_some_and(|plugin| plugin.table.begin_fused.is_some())
    }

    /// # Safety
    /// As for `submit`, and the plugin `can_fuse`. The memory on both sides stays while the batch uses it.
    pub unsafe fn begin_fused(&'static self, device: u32, ops: &[Op]) -> Result<FusedBatch, Box<Fault>> {
        let (plugin, mut handle) = (self.native().expect("it can fuse"), ptr::null_mut());
        let begin = function!(plugin, begin_fused);
        // SAFETY: the caller's promise.
        unsafe { Fault::catch(|fault| begin(device, ops.as_ptr(), ops.len(), &mut handle, fault)) }?;
        Ok(FusedBatch { plugin, handle })
    }
}

impl FusedBatch {
    pub fn wait_for_uploads(&self) -> Result<(), Box<Fault>> {
        // SAFETY: the handle is live until `self` is dropped.
        unsafe { Fault::catch(|fault| function!(self.plugin, wait_for_uploads)(self.handle, fault)) }
    }

    /// # Safety
    /// This thread began the batch.
    pub unsafe fn wait_for_kernel(&self) -> Result<(), Box<Fault>> {
        // SAFETY: the caller's promise.
        unsafe { Fault::catch(|fault| function!(self.plugin, wait_for_kernel)(self.handle, fault)) }
    }

    /// # Safety
    /// This thread has just waited for the kernel.
    pub unsafe fn finish_downloads(&self, are_wanted: bool) -> Result<(), Box<Fault>> {
        // SAFETY: the caller's promise.
        unsafe {
            Fault::catch(|fault| function!(self.plugin, finish_downloads)(self.handle, are_wanted, fault))
        }
    }
}

impl Drop for FusedBatch {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { function!(self.plugin, end_fused)(self.handle) }
    }
}
