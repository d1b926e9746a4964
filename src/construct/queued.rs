//! A `target` region on a device for which each batch is dear, and whose kernels can run on unwatched.

use std::time::{Duration, Instant};
use std::{mem, thread};

use omptarget_plugin::batch::Op;

use super::region::{Privates, Region};
use super::workspace::{Use, Workspace};
use super::{Error, diagnose};
use crate::abi::{Ending, KernelCall, Maps, libomp};
use crate::device::list;
use crate::mapping::{Copies, Plan};
use crate::observe::report;
use crate::plugin::Begun;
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

#[inline(never)]
pub(super) fn run(
    workspace: &mut Workspace,
    region: Region,
    (kernel, usage): (Kernel, Use),
    call: &KernelCall,
) -> Result<(), Error> {
    let device = region.device.device;
    // One batch hides what the region maps while its kernel runs. Other threads might need to see it,
    // so that is only for a kernel which has been seen to end, launched from serial code.
    // During `exit` libomp is not asked: once it has shut down, a question can make it abort.
    let is_serial = || !report::is_exiting() && !libomp::in_parallel();
    let is_alone = || call.ending == Ending::Awaited && usage == Use::Repeated && is_serial();
    let copies = if workspace.decoder.maps.needs_table() && is_alone() {
        region.apply(workspace, |table, maps, plan, backend| table.enter_ahead(maps, plan, backend))?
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
    match copies {
        Copies::Made => region.end(workspace),
        Copies::Planned => {
            region.apply(workspace, |table, maps, plan, backend| table.end_ahead(maps, plan, backend))
        }
    }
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
