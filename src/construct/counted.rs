//! Directives while only the summary listens. It needs sums and no events, so they take the usual way.

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use super::backend::Listener;
use super::region::Region;
use super::workspace::Workspace;
use super::{Error, work};
use crate::abi::{Ending, KernelCall, Phase, SourceString};
use crate::device::Device;
use crate::mapping::Hearing;
use crate::observe::event::{Backing, Change, Fate};
use crate::observe::{Count, Origin};
use crate::registry::Kernel;

impl Listener for &mut Count {
    #[inline(always)]
    fn hearing(&self) -> Hearing {
        Hearing::Work
    }

    #[inline(always)]
    fn note(&mut self, Change { mapping, fate, .. }: Change) {
        match (fate, mapping.backing) {
            (Fate::Created, Backing::Allocated) => self.allocate(mapping.host.size()),
            (Fate::Removed, Backing::Allocated) => self.free(mapping.host.size()),
            _ => {}
        }
    }

    #[inline]
    unsafe fn submit(
        &mut self,
        device: &Device,
        ops: &[Op],
        _: impl FnMut(SourceString) -> Origin,
    ) -> Result<(), Box<Fault>> {
        // SAFETY: the caller's promise.
        unsafe {
            work::count(self, device, ops);
            device.submit(ops)
        }
    }
}

#[inline(always)]
fn record(workspace: &mut Workspace, region: Region, what: (Phase, Ending, Origin), count: Count) {
    let construct = region.describe(workspace, what);
    workspace.notebook.get_or_insert_default().session.record(&construct, count);
}

/// # Safety
/// The workspace has decoded the call's arrays.
#[inline(never)]
pub(super) unsafe fn target(
    workspace: &mut Workspace,
    region: Region,
    kernel: Kernel,
    call: &mut KernelCall,
) -> Result<(), Error> {
    let (device, needs_table) = (region.device.device, workspace.decoder.maps.needs_table());
    let mut count = Count::begin(device.number);
    if needs_table {
        region.apply_with(
            workspace,
            |_| &mut count,
            |table, maps, plan, backend| table.enter_region(maps, plan, backend),
        )?;
    }
    workspace.decoder.maps.privates.iter().for_each(|private| count.allocate(private.span.size()));
    count.publish_memory();
    workspace.ops.clear();
    // SAFETY: the caller's promise. If the launch leaves operations, they are its copies and then its kernel.
    unsafe {
        region.launch(workspace, kernel, call)?;
        work::count(&mut count, device, &workspace.ops[..workspace.ops.len().saturating_sub(1)]);
    }
    count.amounts.kernels += 1;
    workspace.decoder.maps.privates.iter().for_each(|private| count.free(private.span.size()));
    if needs_table {
        region.apply_with(
            workspace,
            |_| &mut count,
            |table, maps, plan, backend| table.end_region(maps, plan, backend),
        )?;
    }
    record(workspace, region, (Phase::Region, call.ending, kernel.name), count);
    Ok(())
}

#[inline(never)]
pub(super) fn data(
    workspace: &mut Workspace,
    region: Region,
    phase: Phase,
    ending: Ending,
) -> Result<(), Error> {
    let mut count = Count::begin(region.device.device.number);
    region.apply_with(
        workspace,
        |_| &mut count,
        |table, maps, plan, backend| table.apply(phase, maps, plan, backend),
    )?;
    record(workspace, region, (phase, ending, Origin::UNKNOWN), count);
    Ok(())
}
