//! A region's uploads, kernel and downloads as one batch.
//!
//! Whether the downloads are wanted is known only when the kernel ends. Where the driver allows it, short
//! ones are fetched into staging memory in any case. The others are made afterwards.

use std::sync::Mutex;
use std::time::Instant;

use omptarget_plugin::Fault;
use omptarget_plugin::batch::{Op, Route};

use crate::device::Device;
use crate::kernel::Kernel;
use crate::lane::{Batch, Lanes, Peers};
use crate::vendor::{Context, Marker};
use crate::{Block, Result, lock};

pub struct FusedBatch<C: Context> {
    device: &'static Device<C>,
    kernel: &'static Kernel<C>,
    started: Instant,
    /// Follows the uploads, unless they are known to be done.
    uploads: Option<Marker>,
    /// Only the thread that began it takes this lock.
    batch: Mutex<Batch<C>>,
}

impl<C: Context> FusedBatch<C> {
    /// # Safety
    /// Every address in `ops` is valid, and the kernel's image stays loaded, until the batch is dropped.
    pub unsafe fn begin(lanes: &'static Lanes<C>, ops: &[Op], peers: Peers<C>) -> Result<Self> {
        let malformed =
            || Fault::other("a fused batch must be copies in, a kernel, and contiguous downloads");
        let kernel_at = ops.iter().position(|op| matches!(op, Op::Run(_))).ok_or_else(malformed)?;
        let (uploads, &[Op::Run(launch), ref downloads @ ..]) = ops.split_at(kernel_at) else {
            unreachable!()
        };
        let (started, mut batch, mut marker) = (Instant::now(), lanes.batch()?, None);
        // SAFETY: the caller's promise.
        let kernel = batch.with(|lane| unsafe {
            lane.transfers.must_stage = false;
            lane.queue_all(uploads, peers)?;
            let kernel = lane.launch(&*launch, |transfers| transfers.marker().map(|made| marker = made))?;
            for op in downloads {
                let Op::Copy { route: Route::Download, destination, source, size } = *op else {
                    return Err(malformed());
                };
                lane.transfers.hold_download(Block::contiguous(destination, source, size));
            }
            lane.transfers.prefetch_downloads().map(|()| kernel)
        })?;
        Ok(Self { device: &lanes.device, kernel, started, uploads: marker, batch: Mutex::new(batch) })
    }

    pub fn wait_for_uploads(&self) -> Result<()> {
        self.uploads.map_or(Ok(()), |marker| self.device.enter()?.wait_for_marker(marker))
    }

    pub fn wait_for_kernel(&self) -> Result<()> {
        lock(&self.batch).with(|lane| lane.transfers.wait().map(|()| lane.note_kernels_done()))?;
        self.kernel.note_run(self.started.elapsed());
        Ok(())
    }

    pub fn finish_downloads(&self) -> Result<()> {
        // SAFETY: the promise made to `begin`.
        lock(&self.batch).with(|lane| unsafe { lane.transfers.finish_held_downloads() })
    }

    /// It also unlocks the memory of the uploads, which the region is about to copy to or free.
    pub fn drop_downloads(&self) -> Result<()> {
        lock(&self.batch).with(|lane| lane.transfers.abandon())
    }
}
