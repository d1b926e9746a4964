//! A `target` region on a device for which each batch is expensive, and whose kernels run without the host.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use super::region::{Privates, Region};
use super::workspace::Workspace;
use super::{Error, diagnose};
use crate::abi::{Ending, KernelCall, Maps, libomp};
use crate::device::list;
use crate::mapping::{Copies, Plan, Uploads};
use crate::plugin::{Begun, FusedBatch};
use crate::registry::Kernel;

/// libomp asks about a running kernel in a tight loop. After this long, each question first sleeps.
const SPIN: Duration = Duration::from_micros(200);
const LONGEST_NAP: Duration = Duration::from_micros(200);

/// A `nowait` region whose kernel is running.
pub struct Pending {
    region: Region,
    batch: Option<Begun>,
    since: Instant,
    maps: Maps,
    plan: Plan,
    privates: Privates,
}

impl Uploads for FusedBatch {
    fn wait(&self) -> Result<(), Box<Fault>> {
        self.wait_for_uploads()
    }
}

#[inline(never)]
pub(super) fn run(
    workspace: &mut Workspace,
    region: Region,
    kernel: Kernel,
    call: &KernelCall,
) -> Result<(), Error> {
    let device = region.device.device;
    let may_fuse = call.ending == Ending::Awaited && device.plugin.can_fuse();
    let copies = if may_fuse && workspace.decoder.maps.needs_table() {
        region.apply(workspace, |table, maps, plan, backend| table.enter_fused(maps, plan, backend))?
    } else {
        region.enter(workspace).map(|()| Copies::Made)?
    };

    workspace.ops.clear();
    if copies == Copies::Planned {
        workspace.ops.extend(workspace.plan.around_kernel().0);
    }
    let (launch, privates) = region.prepare(workspace, kernel, call)?;
    workspace.ops.push(Op::Run(&launch));
    if copies == Copies::Planned {
        workspace.ops.extend(workspace.plan.around_kernel().1);
        return run_fused(workspace, region, privates);
    }

    let may_end_later = call.ending == Ending::MayComeLater && device.plugin.can_begin();
    if let Some(handle) = may_end_later.then(libomp::task_handle).flatten() {
        // SAFETY: the promise made for `region`. Its counts and its privates are held until the batch is done.
        let batch = list::with_room(|| unsafe { device.begin(&workspace.ops) });
        let batch = Some(batch.map_err(|fault| region.failed(&fault))?);
        let (maps, plan) = (mem::take(&mut workspace.decoder.maps), mem::take(&mut workspace.plan));
        let pending = Box::new(Pending { region, batch, since: Instant::now(), maps, plan, privates });
        // SAFETY: the place is the running task's, and libomp hands it to `Pending::resume`.
        unsafe { handle.write(Box::into_raw(pending).cast()) };
        return Ok(());
    }

    // SAFETY: the promise made for `region`, and `launch` lives through the call.
    list::with_room(|| unsafe { device.submit(&workspace.ops) }).map_err(|fault| region.failed(&fault))?;
    region.free(privates);
    region.end(workspace)
}

/// Runs the workspace's operations, which are all those of the region, as one batch.
fn run_fused(workspace: &mut Workspace, region: Region, privates: Privates) -> Result<(), Error> {
    let (device, failed) = (region.device.device, |fault: Box<Fault>| region.failed(&fault));
    // SAFETY: the promise made for `region`. Its counts and its privates are held until the kernel is done.
    let batch = list::with_room(|| unsafe { device.plugin.begin_fused(device.index, &workspace.ops) });
    let batch = Arc::new(batch.map_err(failed)?);
    region.device.table.offer_fused(batch.clone(), &mut workspace.plan);
    // SAFETY: this thread began the batch.
    unsafe { batch.wait_for_kernel() }.map_err(failed)?;
    region.apply(workspace, |table, maps, plan, backend| {
        // SAFETY: this thread has just waited for the kernel.
        table.end_fused(maps, plan, backend, &*batch, |are_wanted| unsafe {
            batch.finish_downloads(are_wanted)
        })
    })?;
    region.free(privates);
    Ok(())
}

impl Pending {
    /// Ends the region if its kernel is done, and otherwise gives it back.
    pub fn resume(mut self: Box<Self>) -> Result<Option<Box<Self>>, Error> {
        let region = self.region;
        let at_directive = |error| diagnose::at_directive(region.directive, error);
        match self.since.elapsed().checked_sub(SPIN) {
            // libomp's helper threads may outnumber the cores, and the driver's threads need one too.
            None => thread::yield_now(),
            Some(overdue) => thread::sleep((overdue / 16).min(LONGEST_NAP)),
        }
        let polled = self.batch.take().map_or(Ok(None), Begun::poll);
        self.batch = polled.map_err(|fault| at_directive(region.failed(&fault)))?;
        if self.batch.is_some() {
            return Ok(Some(self));
        }
        let Self { maps, plan, privates, .. } = *self;
        region.free(privates);
        let ended = Workspace::with(|workspace| {
            (workspace.decoder.maps, workspace.plan) = (maps, plan);
            region.end(workspace)
        });
        ended.map(|()| None).map_err(at_directive)
    }
}
