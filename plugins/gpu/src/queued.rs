//! A batch that the runtime waits for later, stage by stage.
//!
//! Whether a kernel's downloads are wanted is known only when it ends. Where the driver allows it, short
//! ones are fetched into staging memory in any case. The others are made afterwards.

use std::sync::Mutex;

use omptarget_plugin::Fault;
use omptarget_plugin::batch::{Op, Route, Stage};
use omptarget_plugin::timing::TimeRequest;

use crate::device::Device;
use crate::kernel::{Kernel, StartTime};
use crate::stream::{BusyStream, Peers, Streams};
use crate::vendor::{Context, Marker};
use crate::{Block, Result, lock};

pub struct QueuedBatch<C: Context> {
    device: &'static Device<C>,
    kernel: Option<&'static Kernel<C>>,
    started: StartTime,
    /// Follows the uploads before the kernel, unless they are known to be done.
    uploads_done: Option<Marker>,
    stream: Mutex<BusyStream<C>>,
}

impl<C: Context> QueuedBatch<C> {
    /// # Safety
    /// Every address in `ops` is valid, and the kernel's image stays loaded, until the last stage.
    pub unsafe fn new(
        streams: &'static Streams<C>,
        ops: &[Op],
        peers: Peers<C>,
        times: Option<TimeRequest>,
    ) -> Result<Self> {
        let kernel_at = ops.iter().position(|op| matches!(op, Op::Run(_))).unwrap_or(ops.len());
        let (copies, rest) = ops.split_at(kernel_at);
        let (started, mut busy, mut uploads) = (StartTime::now(), streams.take(times)?, None);
        // SAFETY: the caller's promise.
        let kernel = busy.with(|stream| unsafe {
            stream.queue_all(copies, peers)?;
            let &[Op::Run(launch), ref downloads @ ..] = rest else {
                return stream.transfers.flush_all().map(|()| None);
            };
            let kernel = stream
                .launch(kernel_at, &*launch, |transfers| transfers.marker().map(|made| uploads = made))?;
            for op in downloads {
                let Op::Copy { route: Route::Download, destination, source, size } = *op else {
                    return Err(Fault::other("only contiguous downloads may follow a queued kernel"));
                };
                stream.transfers.hold_download(Block::contiguous(destination, source, size));
            }
            stream.transfers.prefetch_downloads().map(|()| Some(kernel))
        })?;
        Ok(Self { device: &streams.device, kernel, started, uploads_done: uploads, stream: Mutex::new(busy) })
    }

    pub fn query(&self) -> Result<bool> {
        // The thread that has the lock is waiting for the batch.
        let Ok(mut busy) = self.stream.try_lock() else { return Ok(false) };
        self.device.enter()?;
        busy.with(|stream| stream.transfers.poll())
    }

    pub fn wait(&self, stage: Stage) -> Result<()> {
        match stage {
            // Without the lock, which the thread that waits for the kernel holds.
            Stage::Uploads => {
                self.uploads_done.map_or(Ok(()), |marker| self.device.enter()?.wait_for_marker(marker))
            }
            Stage::Kernel => {
                lock(&self.stream).with(|stream| stream.wait_for_kernels())?;
                self.kernel.inspect(|kernel| kernel.note_run(self.started));
                Ok(())
            }
            Stage::Downloads => {
                if self.kernel.is_none() {
                    self.device.enter()?;
                }
                // SAFETY: the promise made to `new`.
                lock(&self.stream).with(|stream| unsafe { stream.transfers.finish_held_downloads() })
            }
        }
    }

    /// It also unlocks the memory of the uploads, which the region is about to copy to or free.
    pub fn drop_downloads(&self) -> Result<()> {
        lock(&self.stream).with(|stream| stream.transfers.abandon())
    }
}
