//! The device memory routines that move data: checked at once, and run now or as a task.

use std::ptr;

use omptarget_plugin::batch::{Op, Route};
use omptarget_plugin::{Fault, StridedCopy};

use super::schedule::Schedule;
use super::workspace::Workspace;
use super::{Error, pending, select};
use crate::abi::Wait;
use crate::device::OpenDevice;
use crate::observe::event::Routine;
use crate::support::Span;

/// Between devices of two plugins, data passes through the host in pieces of this size.
const STAGING: usize = 4 << 20;

/// The two ends of a copy. `None` is the host.
#[derive(Clone, Copy)]
pub struct Endpoints {
    destination: Option<&'static OpenDevice>,
    source: Option<&'static OpenDevice>,
}

/// How a copy between two ends is made.
enum Way {
    OnHost,
    Direct(&'static OpenDevice, Route),
    Staged { destination: &'static OpenDevice, source: &'static OpenDevice },
}

/// The start of `size` bytes at an offset from a pointer.
#[inline]
pub fn checked_address(pointer: usize, offset: usize, size: usize) -> Result<usize, Error> {
    match pointer.checked_add(offset).and_then(|start| Span::new(start, size)) {
        Some(span) if pointer != 0 || size == 0 => Ok(span.start),
        Some(_) => Err(Error::new("a pointer is null")),
        None => {
            Err(Error::new(format_args!("{size} bytes at offset {offset} reach beyond the address space")))
        }
    }
}

/// With `Wait::Nowait` the caller is a task of its own, which has nothing left to do.
///
/// # Safety
/// The addresses in `op` are valid until that task has ended.
unsafe fn submit(device: &'static OpenDevice, op: Op, wait: Wait) -> Result<(), Error> {
    let failed =
        |fault: Box<Fault>| Error::new(format_args!("device {} failed: {fault}", device.device.number));
    let routine = if matches!(op, Op::Fill { .. }) { Routine::Fill } else { Routine::Copy };
    Workspace::routine(device, routine, wait, |submitter, buffers| {
        let Some(task) = Schedule::task_for_copies(device.device.queueing, wait, submitter.splits_batches())
        else {
            return submitter.submit(&[op]).map_err(failed);
        };
        let queued = submitter.queue(&[op]).map_err(failed)?;
        if pending::ends_soon(&queued) {
            return submitter.wait_or_explain(&queued);
        }
        pending::defer(task, submitter, buffers, queued, |submitter, _, queued| {
            submitter.wait_or_explain(queued)
        });
        Ok(())
    })
}

impl Endpoints {
    #[inline]
    pub fn new(destination: i32, source: i32) -> Result<Self, Error> {
        Ok(Self { destination: select::for_routine(destination)?, source: select::for_routine(source)? })
    }

    #[inline]
    fn way(self) -> Way {
        match (self.destination, self.source) {
            (None, None) => Way::OnHost,
            (Some(device), None) => Way::Direct(device, Route::Upload),
            (None, Some(device)) => Way::Direct(device, Route::Download),
            (Some(device), Some(peer)) if ptr::eq(device.device.plugin, peer.device.plugin) => {
                Way::Direct(device, Route::Peer(peer.device.index))
            }
            (Some(destination), Some(source)) => Way::Staged { destination, source },
        }
    }

    /// # Safety
    /// Both ranges are valid at their ends.
    #[inline]
    pub unsafe fn copy(
        self,
        destination: usize,
        source: usize,
        size: usize,
        wait: Wait,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise. The staging buffer holds the longest piece.
        unsafe {
            match self.way() {
                _ if size == 0 => {}
                Way::OnHost => ptr::copy(source as *const u8, destination as *mut u8, size),
                Way::Direct(device, route) => {
                    submit(device, Op::Copy { route, destination, source, size }, wait)?
                }
                Way::Staged { destination: to, source: from } => {
                    let mut buffer = Vec::<u8>::with_capacity(size.min(STAGING));
                    let staging = buffer.as_mut_ptr() as usize;
                    for done in (0..size).step_by(STAGING) {
                        let (destination, source, size) =
                            (destination + done, source + done, STAGING.min(size - done));
                        let download =
                            Op::Copy { route: Route::Download, destination: staging, source, size };
                        let upload = Op::Copy { route: Route::Upload, destination, source: staging, size };
                        submit(from, download, Wait::Blocking)?;
                        submit(to, upload, Wait::Blocking)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// Both sections are valid at their ends.
    pub unsafe fn copy_strided(self, copy: &StridedCopy, wait: Wait) -> Result<(), Error> {
        if let Way::Direct(device, route) = self.way()
            && copy.rank > 0
        {
            // SAFETY: the caller's promise.
            return unsafe { submit(device, Op::Strided { route, copy }, wait) };
        }
        let mut outcome = Ok(());
        copy.for_each_block(0, |destination, source| {
            if outcome.is_ok() {
                // SAFETY: the caller's promise.
                outcome = unsafe { self.copy(destination, source, copy.run, Wait::Blocking) };
            }
        });
        outcome
    }
}

/// A checked `omp_target_memset`.
#[derive(Clone, Copy)]
pub struct Fill {
    device: Option<&'static OpenDevice>,
    address: usize,
    size: usize,
    byte: u8,
}

impl Fill {
    pub fn new(address: usize, byte: u8, size: usize, number: i32) -> Result<Self, Error> {
        Ok(Self {
            device: select::for_routine(number)?,
            address: checked_address(address, 0, size)?,
            size,
            byte,
        })
    }

    /// # Safety
    /// The range is valid on its device.
    pub unsafe fn run(self, wait: Wait) -> Result<(), Error> {
        let Self { device, address, size, byte } = self;
        // SAFETY: the caller's promise.
        unsafe {
            match device {
                _ if size == 0 => {}
                None => ptr::write_bytes(address as *mut u8, byte, size),
                Some(device) => submit(device, Op::Fill { address, size, byte }, wait)?,
            }
        }
        Ok(())
    }
}
