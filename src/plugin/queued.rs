//! A plugin's optional functions for batches: queueing them, and describing and timing their work.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{ptr, thread};

use omptarget_plugin::Fault;
use omptarget_plugin::batch::{Granted, Launch, Mode, Op, Stage};
use omptarget_plugin::timing::Interval;

use super::Plugin;
use super::native::{Native, function};

/// How often to ask a plugin that has no way to wait.
const POLL_INTERVAL: Duration = Duration::from_micros(50);

/// What a plugin can start without waiting for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queueing {
    Nothing,
    /// It has `begin` and `poll`. They take no downloads, and only one thread may poll a batch.
    Kernels,
    Everything,
}

/// A batch that may still be running. Dropping it releases it.
pub struct QueuedBatch {
    plugin: &'static Native,
    token: *mut c_void,
    source: Source,
}

/// The plugin's function that gave a token.
enum Source {
    Queue,
    Begin { has_ended: AtomicBool },
}

// SAFETY: the plugin interface lets any thread use a token. A batch from `begin` is never shared.
unsafe impl Send for QueuedBatch {}
// SAFETY: as above.
unsafe impl Sync for QueuedBatch {}

impl Plugin {
    pub fn queueing(&self) -> Queueing {
        match self.native() {
            Some(plugin) if plugin.table.queue.is_some() => Queueing::Everything,
            Some(plugin) if plugin.table.begin.is_some() => Queueing::Kernels,
            _ => Queueing::Nothing,
        }
    }

    /// # Safety
    /// As for `submit`, and the plugin's `queueing` allows the batch. The memory stays while the batch uses it.
    pub unsafe fn queue(&'static self, device: u32, ops: &[Op]) -> Result<QueuedBatch, Box<Fault>> {
        let (plugin, mut token) = (self.native().expect("it can queue"), ptr::null_mut());
        let (queue, source) = match plugin.table.queue {
            Some(queue) => (queue, Source::Queue),
            None => (function!(plugin, begin), Source::Begin { has_ended: AtomicBool::new(false) }),
        };
        // SAFETY: the caller's promise.
        unsafe { Fault::catch(|fault| queue(device, ops.as_ptr(), ops.len(), &mut token, fault)) }?;
        Ok(QueuedBatch { plugin, token, source })
    }

    /// Asks for the times of this thread's next batch. An empty slice withdraws the request.
    ///
    /// # Safety
    /// `times` is left alone until that batch is done.
    pub unsafe fn request_times(&self, times: &mut [Interval]) {
        if let Some(request) = self.native().and_then(|plugin| plugin.table.request_times) {
            // SAFETY: the caller's promise.
            unsafe { request(times.as_mut_ptr(), times.len()) };
        }
    }

    /// # Safety
    /// The launch's kernel is of a loaded image.
    pub unsafe fn describe_launch(&self, device: u32, launch: &Launch) -> Granted {
        let Some(describe) = self.native().and_then(|plugin| plugin.table.describe_launch) else {
            return Granted::ONE;
        };
        let mut granted = MaybeUninit::new(Granted::ONE);
        // SAFETY: the caller's promise. The mode is read as a number, since C may have written any.
        unsafe {
            describe(device, launch, granted.as_mut_ptr());
            let mode = &raw mut (*granted.as_mut_ptr()).mode;
            mode.write(Mode::from_number(mode.cast::<u32>().read()).unwrap_or(Granted::ONE.mode));
            granted.assume_init()
        }
    }
}

impl QueuedBatch {
    pub fn is_done(&self) -> Result<bool, Box<Fault>> {
        let query = match &self.source {
            Source::Queue => function!(self.plugin, query),
            Source::Begin { has_ended } if has_ended.load(Ordering::Relaxed) => return Ok(true),
            Source::Begin { .. } => function!(self.plugin, poll),
        };
        let mut is_done = false;
        // SAFETY: the token is live.
        let outcome = unsafe { Fault::catch(|fault| query(self.token, &mut is_done, fault)) };
        if let Source::Begin { has_ended } = &self.source {
            has_ended.store(is_done || outcome.is_err(), Ordering::Relaxed);
        }
        outcome.map(|()| is_done)
    }

    /// `Stage` says when each may be waited for.
    pub fn wait(&self, stage: Stage) -> Result<(), Box<Fault>> {
        if let Source::Queue = self.source {
            // SAFETY: the token is live.
            return unsafe { Fault::catch(|fault| function!(self.plugin, wait)(self.token, stage, fault)) };
        }
        while !self.is_done()? {
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// The batch has downloads, and its kernel is done.
    pub fn drop_downloads(&self) -> Result<(), Box<Fault>> {
        // SAFETY: the token is live.
        unsafe { Fault::catch(|fault| function!(self.plugin, drop_downloads)(self.token, fault)) }
    }
}

impl Drop for QueuedBatch {
    fn drop(&mut self) {
        if let Source::Queue = self.source {
            // SAFETY: this is the token's last use.
            unsafe { function!(self.plugin, release)(self.token) }
        }
    }
}
