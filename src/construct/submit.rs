//! Gives a construct's work to the plugin, and joins the map rules to the device. Only `update_at_once` goes past it.
//!
//! The operations are valid because of the promise made to `MapArrays::new`, or to a routine: the program's
//! memory is as the clauses say. The table keeps the device's memory allocated until each copy is done.

use std::sync::Arc;
use std::{ptr, slice};

use omptarget_plugin::Fault;
use omptarget_plugin::abi::MemoryKind;
use omptarget_plugin::batch::{Granted, Op, Route, Stage};

use super::{Error, diagnose};
use crate::abi::SourceString;
use crate::device::{Allocator, Capabilities, Device, OpenDevice, SpareChunks, list};
use crate::mapping::{Backend, EventLevel, MapError, QueuedCopies, Reservations, Table};
use crate::observe::event::{Action, Change, Work};
use crate::observe::{MaybeTrace, Origin, OriginCache};
use crate::plugin::QueuedBatch;
use crate::registry;

/// One construct's way to its device.
pub(super) struct Submitter<'w, T> {
    pub device: &'static OpenDevice,
    pub directive: SourceString,
    pub origins: &'w mut OriginCache,
    pub spare: &'w SpareChunks,
    pub trace: T,
}

/// A batch that may still be running.
pub(super) struct InFlight {
    device: &'static OpenDevice,
    pub batch: QueuedBatch,
    has_kernel: bool,
}

impl<T: MaybeTrace> Submitter<'_, T> {
    #[inline]
    pub fn splits_batches(&self) -> bool {
        self.trace.get().is_some_and(|trace| trace.splits_batches())
    }

    /// Runs one of the table's rules.
    #[inline]
    pub fn with_table<R>(
        &mut self,
        rule: impl FnOnce(&Table, &mut Self) -> Result<R, Box<MapError>>,
    ) -> Result<R, Error> {
        let device = self.device;
        let outcome = rule(&device.table, self);
        self.spare.release(&device.pool);
        self.trace.get_mut().into_iter().for_each(|trace| trace.announce_changes());
        outcome.map_err(|error| diagnose::map_error(device, &error))
    }

    /// Runs a batch, and waits for it.
    #[inline]
    pub fn submit(&mut self, ops: &[Op]) -> Result<(), Box<Fault>> {
        if !self.splits_batches() {
            return self.submit_whole(ops);
        }
        let mut works = ops.iter().filter(|op| !matches!(op, Op::Fresh { .. }));
        works.try_for_each(|op| self.submit_whole(slice::from_ref(op)))
    }

    #[inline]
    fn submit_whole(&mut self, ops: &[Op]) -> Result<(), Box<Fault>> {
        self.start(
            ops,
            ops.len(),
            #[inline(always)]
            // SAFETY: see the top of this file.
            move |device| unsafe { device.submit(ops) },
        )?;
        self.trace.get_mut().into_iter().for_each(|trace| trace.finish_batch());
        Ok(())
    }

    /// Starts a batch on a plugin that can queue it. `wait` follows.
    pub fn queue(&mut self, ops: &[Op]) -> Result<Arc<InFlight>, Box<Fault>> {
        // The downloads after a kernel are not certain yet, so `finish_downloads` traces them.
        let kernel = ops.iter().position(|op| matches!(op, Op::Run(_)));
        let traced_now = kernel.map_or(ops.len(), |at| at + 1);
        // SAFETY: see the top of this file.
        let batch = self.start(&ops[..traced_now], ops.len(), |device| unsafe {
            device.plugin.queue(device.index, ops)
        })?;
        Ok(Arc::new(InFlight { device: self.device, batch, has_kernel: kernel.is_some() }))
    }

    /// Waits for the kernel, or for all copies if there is no kernel.
    pub fn wait(&mut self, queued: &InFlight) -> Result<(), Box<Fault>> {
        queued.batch.wait(if queued.has_kernel { Stage::Kernel } else { Stage::Downloads })?;
        self.trace.get_mut().into_iter().for_each(|trace| trace.finish_batch());
        Ok(())
    }

    /// As `wait`, with a failure worded for the user.
    pub fn wait_or_explain(&mut self, queued: &InFlight) -> Result<(), Error> {
        self.wait(queued).map_err(|fault| queued.failure(&fault))
    }

    /// Lets the plugin make the downloads that it holds, or with `None` drop them. `ops` are only for the trace.
    pub fn finish_downloads(&mut self, queued: &InFlight, ops: Option<&[Op]>) -> Result<(), Box<Fault>> {
        let Some(ops) = ops else { return queued.batch.drop_downloads() };
        if let Some(trace) = self.trace.get_mut() {
            trace.start_batch(0, describe(self.device.device, ops, false));
        }
        queued.batch.wait(Stage::Downloads)?;
        self.trace.get_mut().into_iter().for_each(|trace| trace.finish_batch());
        Ok(())
    }

    /// Traces `ops`, and calls the plugin for a batch of `count` operations. If that lacks memory, it calls again.
    #[inline]
    fn start<R>(
        &mut self,
        ops: &[Op],
        count: usize,
        call: impl Fn(&'static Device) -> Result<R, Box<Fault>>,
    ) -> Result<R, Box<Fault>> {
        let device = self.device.device;
        let mut times = self.trace.get_mut().and_then(|trace| {
            let works = describe(device, ops, trace.has_callbacks());
            trace.start_batch(count, works)
        });
        list::with_retry(
            #[inline(always)]
            move || {
                let Some(times) = &mut times else { return call(device) };
                // SAFETY: the trace leaves its times alone until the batch is done.
                unsafe {
                    device.plugin.request_times(times);
                    call(device).inspect_err(|_| device.plugin.request_times(&mut []))
                }
            },
        )
    }
}

/// Each operation that is work, with its index. With `asks_plugin`, a kernel's has its teams and threads.
fn describe<'o>(
    device: &'o Device,
    ops: &'o [Op],
    asks_plugin: bool,
) -> impl Iterator<Item = (usize, Work)> + 'o {
    let copy = move |route, destination, source, bytes| match route {
        Route::Upload => Some(Work::new(Action::Upload, source, destination, bytes)),
        Route::Download => Some(Work::new(Action::Download, destination, source, bytes)),
        Route::Peer(index) => list::all()
            .find(|peer| ptr::eq(peer.plugin, device.plugin) && peer.index == index)
            .map(|peer| Work::new(Action::Peer(peer.number), source, destination, bytes)),
    };
    // SAFETY: what an operation points to lives as long as it does, and a launch's kernel is loaded.
    let work = move |op: &Op| unsafe {
        match *op {
            Op::Copy { route, destination, source, size } => {
                copy(route, destination, source, size).map(|work| Work { is_contiguous: true, ..work })
            }
            Op::Strided { route, copy: section } => {
                copy(route, (*section).destination, (*section).source, (*section).size())
            }
            Op::Store { address, ref value } => {
                copy(Route::Upload, address, ptr::from_ref(value) as usize, size_of::<usize>())
            }
            Op::Fill { address, size, .. } => Some(Work::new(Action::Fill, 0, address, size)),
            Op::Run(launch) => {
                let granted = if asks_plugin {
                    device.plugin.describe_launch(device.index, &*launch)
                } else {
                    Granted::ONE
                };
                Some(Work::new(Action::Kernel { asked_teams: (*launch).geometry.teams[0], granted }, 0, 0, 0))
            }
            Op::Fresh { .. } => None,
        }
    };
    ops.iter().enumerate().filter_map(move |(index, op)| Some((index, work(op)?)))
}

impl InFlight {
    pub fn failure(&self, fault: &Fault) -> Error {
        if self.has_kernel {
            diagnose::failed_region(self.device, fault)
        } else {
            diagnose::failed_copy(self.device, fault)
        }
    }
}

impl QueuedCopies for InFlight {
    fn complete(&self, reservations: &mut Reservations) -> Result<(), Box<Fault>> {
        // Other threads may use a region's mappings while its kernel runs.
        self.batch.wait(if self.has_kernel { Stage::Uploads } else { Stage::Downloads })?;
        let (OpenDevice { table, pool, .. }, spare) = (self.device, SpareChunks::default());
        table.end_reservations(reservations, || Allocator::new(pool, &spare));
        spare.release(pool);
        Ok(())
    }
}

impl<'w, T: MaybeTrace> Backend for Submitter<'w, T> {
    type Memory = Allocator<'w>;

    #[inline]
    fn shares_host_memory(&self) -> bool {
        registry::shares_memory() || self.device.device.has(Capabilities::ZERO_COPY)
    }

    #[inline]
    fn copies_are_memcpy(&self) -> bool {
        self.device.device.has(Capabilities::IMMEDIATE_COPIES)
            && !self.trace.get().is_some_and(|trace| trace.has_callbacks())
    }

    #[inline]
    fn packs(&self) -> bool {
        self.device.device.has(Capabilities::COSTLY_CALLS)
    }

    #[inline]
    fn memory(&self) -> Self::Memory {
        Allocator::new(&self.device.pool, self.spare)
    }

    fn grow(&mut self, sizes: impl Iterator<Item = usize>) -> Result<(), (usize, Box<Fault>)> {
        self.device.pool.grow(MemoryKind::Device, sizes, self.spare)
    }

    #[inline]
    fn origin(&mut self, item: SourceString) -> Origin {
        self.origins.get(self.directive, item)
    }

    #[inline]
    fn event_level(&self) -> EventLevel {
        match self.trace.get() {
            None => EventLevel::Nothing,
            Some(trace) if trace.has_callbacks() => EventLevel::Everything,
            Some(_) => EventLevel::Work,
        }
    }

    #[inline]
    fn note(&mut self, change: Change) {
        self.trace.get_mut().into_iter().for_each(|trace| trace.add_change(change));
    }

    #[inline]
    fn transfer(&mut self, ops: &[Op]) -> Result<(), Box<Fault>> {
        self.submit(ops)
    }
}
