//! The `target` construct: enter, launch, exit.

use omptarget_plugin::batch::Op;

use super::launch::{self, Privates};
use super::schedule::Schedule;
use super::submit::{InFlight, Submitter};
use super::workspace::{Buffers, Traced, Workspace};
use super::{Error, diagnose, pending, select, tables};
use crate::abi::{KernelCall, Phase, SourceString};
use crate::mapping::Copies;
use crate::observe::event::{Event, Kind};
use crate::observe::{self, MaybeTrace};
use crate::plugin::Queueing;
use crate::registry::Kernel;

/// Where a region runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ran {
    OnDevice,
    /// The caller is to run its own copy of the region.
    NotHere,
}

#[inline(always)]
pub fn target(directive: SourceString, device: i64, call: &mut KernelCall) -> Result<Ran, Error> {
    let at_directive = move |error| diagnose::at_directive(directive, error);
    let device = match select::if_open(device) {
        Ok(device) => device,
        Err(unopened) => match unopened.open().map_err(at_directive)? {
            Some(device) => device,
            None => return Ok(Ran::NotHere),
        },
    };
    let ran = Workspace::with(
        #[inline(always)]
        |workspace| {
            let kernel = workspace.kernel(device, call, directive)?;
            workspace.read_maps(device, directive, &call.arrays, Phase::Region)?;
            if observe::is_on() {
                let (what, arrays) = ((Kind::Directive(Phase::Region), call.wait, kernel.name), call.arrays);
                let run =
                    move |submitter: &mut Traced, buffers: &mut _| run(submitter, buffers, kernel, call);
                return workspace.traced(device, what, directive, Some(&arrays), run);
            }
            let (mut submitter, buffers) = workspace.untraced(device, directive);
            if device.device.queueing != Queueing::Nothing {
                return run(&mut submitter, buffers, kernel, call);
            }
            // This plugin cannot queue. With the schedule as a constant, the queueing code is compiled out.
            run_as(Schedule::BLOCKING, &mut submitter, buffers, kernel, call)
        },
    );
    ran.map(|()| Ran::OnDevice).map_err(at_directive)
}

#[inline(never)]
fn run(
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    kernel: Kernel,
    call: &mut KernelCall,
) -> Result<(), Error> {
    let schedule = Schedule::choose(submitter.device.device.queueing, call.wait, submitter.splits_batches());
    run_as(schedule, submitter, buffers, kernel, call)
}

#[inline(always)]
fn run_as(
    schedule: Schedule,
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    kernel: Kernel,
    call: &mut KernelCall,
) -> Result<(), Error> {
    let device = submitter.device;
    buffers.ops.clear();
    let copies = enter(submitter, buffers, schedule.queues_copies)?;

    submitter.trace.get_mut().into_iter().for_each(|trace| trace.tell(Event::Launch));
    let privates = launch::prepare(submitter, buffers, kernel, call)?;
    if copies == Copies::ToQueue || schedule.task.is_some() {
        return queue(submitter, buffers, schedule, Op::Run(&call.launch), copies, privates);
    }
    let launched = if privates.is_empty() {
        submitter.submit(&[Op::Run(&call.launch)])
    } else {
        buffers.ops.push(Op::Run(&call.launch));
        submitter.submit(&buffers.ops)
    };
    launched.map_err(|fault| diagnose::failed_region(device, &fault))?;
    exit(submitter, buffers, privates, None)
}

/// Maps the region's items. If the region is fused, its uploads are added to `buffers.ops`.
#[inline(always)]
fn enter(
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    may_fuse: bool,
) -> Result<Copies, Error> {
    let Buffers { decoder, plan, ops, .. } = buffers;
    let (maps, mut copies) = (&decoder.maps, Copies::Done);
    if maps.needs_table() {
        if may_fuse {
            copies = submitter
                .with_table(|table, backend| table.plan_copies(Phase::Region, maps, plan, backend))?;
        } else {
            submitter.with_table(|table, backend| table.enter_region(maps, plan, backend))?;
        }
        tables::trace_items(submitter, maps, |index, item| plan.translate(index, item.span.start));
    }
    if copies == Copies::ToQueue {
        ops.extend(plan.copies());
    }
    Ok(copies)
}

/// Queues the kernel, between the copies if the region is fused. The region ends now, or when its task is resumed.
#[inline(never)]
fn queue(
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    schedule: Schedule,
    kernel: Op,
    copies: Copies,
    privates: Privates,
) -> Result<(), Error> {
    let (device, is_fused) = (submitter.device, copies == Copies::ToQueue);
    buffers.ops.push(kernel);
    if is_fused {
        buffers.ops.extend(buffers.plan.downloads());
    }
    let queued = submitter.queue(&buffers.ops).map_err(|fault| diagnose::failed_region(device, &fault))?;
    if is_fused {
        device.table.offer(queued.clone(), &mut buffers.plan);
    }
    let Some(task) = schedule.task.filter(|_| !pending::ends_soon(&queued)) else {
        return wait_and_exit(submitter, buffers, &queued, copies, privates);
    };
    pending::defer(task, submitter, buffers, queued, move |submitter, buffers, queued| {
        wait_and_exit(submitter, buffers, queued, copies, privates)
    });
    Ok(())
}

fn wait_and_exit(
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    queued: &InFlight,
    copies: Copies,
    privates: Privates,
) -> Result<(), Error> {
    submitter.wait_or_explain(queued)?;
    exit(submitter, buffers, privates, (copies == Copies::ToQueue).then_some(queued))
}

/// Follows the kernel: copies out and unmaps. `fused` is the batch that holds the planned copies out.
#[inline(always)]
fn exit(
    submitter: &mut Submitter<impl MaybeTrace>,
    Buffers { decoder, plan, .. }: &mut Buffers,
    privates: Privates,
    fused: Option<&InFlight>,
) -> Result<(), Error> {
    let maps = &decoder.maps;
    match fused {
        Some(queued) => submitter.with_table(|table, backend| {
            table.end_fused(maps, plan, backend, queued, |backend, ops| backend.finish_downloads(queued, ops))
        })?,
        None if maps.needs_table() => {
            submitter.with_table(|table, backend| table.end_region(maps, plan, backend))?
        }
        None => {}
    }
    privates.free(submitter);
    Ok(())
}
