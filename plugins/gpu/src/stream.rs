//! Runs batches. Each has a queue to itself and ends before the runtime shows its results to another, so
//! no events are needed between queues.

use std::{mem, ptr, slice};

use omptarget_plugin::batch::{Launch, Op, Route};
use omptarget_plugin::log;
use omptarget_plugin::timing::TimeRequest;

use crate::device::Device;
use crate::idle::{Idle, Taken};
use crate::kernel::{Kernel, StartTime};
use crate::launch::Launcher;
use crate::parallel_copy::ParallelCopier;
use crate::rpc::RunningKernel;
use crate::running::Slot;
use crate::transfers::{Transfers, pieces};
use crate::vendor::{Context, Direction, Queue};
use crate::{Block, Result};

/// A GPU and its idle streams. It has as many streams as batches have ever run on it at once.
pub struct Streams<C: Context> {
    pub device: Device<C>,
    idle: Idle<Stream<C>>,
    parallel: ParallelCopier<C>,
}

pub struct Stream<C: Context> {
    pub transfers: Transfers<C>,
    launcher: Launcher<C>,
    kernel: Slot,
    /// If that kernel may make RPC requests.
    served: Option<RunningKernel<C>>,
    /// Where the runtime wants the batch's times.
    times: Option<TimeRequest>,
    /// The index of the kernel that the queue is timing.
    timed_op: Option<usize>,
}

/// Finds another GPU by the plugin's number for it.
pub type Peers<C> = fn(u32) -> Result<&'static Streams<C>>;

/// A stream that has a batch. Dropping it waits for that batch, and makes the stream idle again.
pub struct BusyStream<C: Context> {
    streams: &'static Streams<C>,
    stream: Option<Taken<Stream<C>>>,
    /// The batch has ended, and nothing of it is left.
    is_done: bool,
}

impl<C: Context> Streams<C> {
    pub fn new(device: Device<C>) -> Self {
        Self { device, idle: Idle::new(), parallel: ParallelCopier::new() }
    }

    #[cold]
    fn new_stream(&'static self) -> Result<Taken<Stream<C>>> {
        let transfers =
            Transfers::new(&self.device, &self.parallel).map_err(|fault| self.device.blame(fault))?;
        let (launcher, kernel) = (Launcher::new(), self.device.running.add_slot());
        Ok(self.idle.add(Stream { transfers, launcher, kernel, served: None, times: None, timed_op: None }))
    }

    #[inline(always)]
    pub fn take(&'static self, times: Option<TimeRequest>) -> Result<BusyStream<C>> {
        self.device.enter()?;
        let mut stream = self.idle.take().map_or_else(|| self.new_stream(), Ok)?;
        (stream.times, stream.timed_op) = (times, None);
        Ok(BusyStream { streams: self, stream: Some(stream), is_done: false })
    }

    /// # Safety
    /// Every address in `ops` is valid for what the operation does with it.
    pub unsafe fn submit(
        &'static self,
        ops: &[Op],
        peers: Peers<C>,
        times: Option<TimeRequest>,
    ) -> Result<()> {
        if ops.iter().all(|op| matches!(op, Op::Fresh { .. })) {
            return Ok(());
        }
        let mut busy = self.take(times)?;
        busy.with(|stream| {
            // SAFETY: the caller's promise.
            let kernel = unsafe { stream.queue_all(ops, peers)? };
            let Some(kernel) = kernel else { return stream.transfers.settle() };
            let started = StartTime::now();
            stream.transfers.settle()?;
            kernel.note_run(started);
            stream.wait_for_kernels()
        })?;
        busy.is_done = true;
        Ok(())
    }
}

impl<C: Context> BusyStream<C> {
    #[inline]
    pub fn with<T>(&mut self, work: impl FnOnce(&mut Stream<C>) -> Result<T>) -> Result<T> {
        work(self.stream.as_mut().expect("it is there until the drop"))
            .map_err(|fault| self.streams.device.blame(fault))
    }
}

impl<C: Context> Drop for BusyStream<C> {
    #[inline(always)]
    fn drop(&mut self) {
        let Some(mut stream) = self.stream.take() else { return };
        if !self.is_done && stream.give_up().is_err() {
            // Never reused, because the GPU may still use its memory. Its kernel stays listed, to explain later failures.
            return mem::forget(stream);
        }
        stream.launcher.shrink();
        self.streams.idle.give_back(stream);
    }
}

impl<C: Context> Stream<C> {
    /// Waits for the queue and for the kernels' last requests, and gives the time that was asked for.
    #[inline]
    pub fn wait_for_kernels(&mut self) -> Result<()> {
        self.transfers.wait()?;
        self.note_kernels_done();
        if let Some((op, times)) = self.timed_op.take().zip(self.times.as_mut()) {
            match self.transfers.queue.kernel_time() {
                // SAFETY: this is `submit`, or the first wait for the kernel.
                Ok(time) => unsafe { times.answer(op, time) },
                Err(fault) => log::warning(&format!("kernels are timed on the host, because {fault}")),
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn give_up(&mut self) -> Result<()> {
        crate::driver::check_not_forked()?;
        self.transfers.abandon().map(|()| self.note_kernels_done())
    }

    /// The queue is idle.
    #[inline(always)]
    fn note_kernels_done(&mut self) {
        match self.served.take() {
            None => self.kernel.set(None),
            Some(served) => {
                // While it still counts as running, so that an error in a last request names it.
                served.wait_for_requests();
                self.kernel.set(None);
                served.end();
            }
        }
    }

    /// Queues every operation, and gives the last kernel that it launched.
    ///
    /// # Safety
    /// Every address in `ops` is valid until the queue is idle.
    #[inline(always)]
    pub unsafe fn queue_all<'o>(&mut self, ops: &'o [Op], peers: Peers<C>) -> Result<Option<&'o Kernel<C>>> {
        let fresh_size = |op: &Op| if let Op::Fresh { size, .. } = *op { size } else { 0 };
        self.transfers.packed =
            ops.iter().map(fresh_size).filter(|&size| size <= crate::staging::PIECE).sum();
        let (mut kernel, mut follows_download) = (None, false);
        for (index, op) in ops.iter().enumerate() {
            let is_download = matches!(
                op,
                Op::Copy { route: Route::Download, .. } | Op::Strided { route: Route::Download, .. }
            );
            if mem::replace(&mut follows_download, is_download) && !is_download {
                self.transfers.settle()?;
            }
            // SAFETY: the caller's promise.
            unsafe {
                match *op {
                    Op::Copy { size: 0, .. } => {}
                    Op::Copy { route: Route::Upload, destination, source, size } => {
                        self.transfers.upload(destination, source, size)?
                    }
                    Op::Copy { route: Route::Download, destination, source, size } => {
                        self.transfers.download(destination, source, size)?
                    }
                    Op::Copy { route, destination, source, size } => {
                        self.copy(route, Block::contiguous(destination, source, size), peers)?
                    }
                    Op::Strided { route, copy } => {
                        Block::try_for_each_in(&*copy, |block| self.copy(route, block, peers))?
                    }
                    Op::Store { address, value } => self.transfers.write(address, &value)?,
                    Op::Fill { address, size, byte } => self.transfers.fill(address, size, byte)?,
                    Op::Fresh { address, size } => self.transfers.note_fresh(address..address + size)?,
                    Op::Run(launch) => kernel = Some(self.launch(index, &*launch, |_| Ok(()))?),
                }
            }
        }
        Ok(kernel)
    }

    /// `op` is the launch's index in its batch. `just_before` is called when all that precedes the kernel is queued.
    ///
    /// # Safety
    /// `launch` holds a kernel of a loaded image and the arguments that it expects.
    pub unsafe fn launch<'k>(
        &mut self,
        op: usize,
        launch: &Launch,
        just_before: impl FnOnce(&mut Transfers<C>) -> Result<()>,
    ) -> Result<&'k Kernel<C>> {
        // SAFETY: the caller's promise.
        unsafe {
            let kernel = &*(launch.kernel as *const Kernel<C>);
            if !self.kernel.is_empty() {
                self.wait_for_kernels()?;
            }
            self.kernel.set(Some(kernel.label));
            let arguments =
                (launch.convention, slice::from_raw_parts(launch.arguments, launch.argument_count));
            let shape = self.launcher.prepare(&mut self.transfers, kernel, arguments, &launch.geometry)?;
            just_before(&mut self.transfers)?;
            self.served = kernel.start_serving();
            if self.times.is_some() {
                self.transfers.queue.time_next_kernel();
                self.timed_op = Some(op);
            }
            self.launcher.launch(&mut self.transfers, kernel, &shape)?;
            self.transfers.busy = Some(kernel.expected());
            Ok(kernel)
        }
    }

    /// # Safety
    /// Both sides are valid until the queue is idle.
    #[inline(never)]
    unsafe fn copy(&mut self, route: Route, block: Block, peers: Peers<C>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            let way = match route {
                _ if block.run == 0 => return Ok(()),
                Route::Upload => Direction::Upload,
                Route::Download => Direction::Download,
                Route::Peer(index) => match peers(index)? {
                    peer if ptr::eq(&peer.device, self.transfers.device) => Direction::Within,
                    peer => return self.copy_from(peer, block, peers),
                },
            };
            self.transfers.copy_block(way, block)
        }
    }

    /// # Safety
    /// As for `copy`.
    unsafe fn copy_from(&mut self, peer: &'static Streams<C>, block: Block, peers: Peers<C>) -> Result<()> {
        let Block { destination, source, run, .. } = block;
        // SAFETY: the caller's promise. The buffer holds the longest piece, and each is read at once.
        unsafe {
            if block.row_count() > 1 {
                return block.halves().into_iter().try_for_each(|half| self.copy_from(peer, half, peers));
            }
            if self.transfers.copy_from(destination, &peer.device, source, run)? {
                return Ok(());
            }
            let mut buffer = Vec::new();
            for (done, size) in pieces(run) {
                buffer.resize(size, 0u8);
                let fetch = Op::Copy {
                    route: Route::Download,
                    destination: buffer.as_mut_ptr() as usize,
                    source: source + done,
                    size,
                };
                peer.submit(&[fetch], peers, None)?;
                self.transfers.device.enter()?;
                self.transfers.write(destination + done, &buffer[..])?;
            }
        }
        Ok(())
    }
}
