//! `target data`, `target enter data`, `target exit data` and `target update`.

use omptarget_plugin::Fault;

use super::schedule::Schedule;
use super::submit::{InFlight, Submitter};
use super::workspace::{Buffers, Workspace};
use super::{Error, diagnose, pending, select, tables};
use crate::abi::libomp::Task;
use crate::abi::{MapArrays, Maps, Phase, SourceString, Wait};
use crate::device::{Capabilities, OpenDevice, list};
use crate::mapping::{Copies, MapError, Plan, Table};
use crate::observe::event::Kind;
use crate::observe::{self, MaybeTrace, Origin};

#[inline(always)]
pub fn data(
    directive: SourceString,
    device: i64,
    arrays: &MapArrays,
    phase: Phase,
    wait: Wait,
) -> Result<(), Error> {
    let at_directive = move |error| diagnose::at_directive(directive, error);
    let device = match select::if_open(device) {
        Ok(device) => device,
        Err(unopened) => match unopened.open().map_err(at_directive)? {
            Some(device) => device,
            None => return Ok(()),
        },
    };
    if phase == Phase::Update
        && let Some(done) = update_at_once(device, arrays, wait)
    {
        return done.map_err(|fault| at_directive(diagnose::failed_copy(device, &fault)));
    }
    let done = Workspace::with(
        #[inline(always)]
        |workspace| {
            workspace.read_maps(device, directive, arrays, phase)?;
            if observe::is_on() {
                let what = (Kind::Directive(phase), wait, Origin::UNKNOWN);
                return workspace.traced(device, what, directive, Some(arrays), move |submitter, buffers| {
                    run(submitter, buffers, arrays, phase, wait)
                });
            }
            let (mut submitter, buffers) = workspace.untraced(device, directive);
            run(&mut submitter, buffers, arrays, phase, wait)
        },
    );
    done.map_err(at_directive)
}

/// An update of one short range, for which a workspace would double the cost. `None` for any other.
#[inline(always)]
fn update_at_once(open: &OpenDevice, arrays: &MapArrays, wait: Wait) -> Option<Result<(), Box<Fault>>> {
    let copies_are_memcpy = open.device.has(Capabilities::IMMEDIATE_COPIES);
    if observe::is_on() || (!copies_are_memcpy && wait == Wait::Nowait) {
        return None;
    }
    let (span, modifiers) = arrays.lone_item()?;
    open.table.update_at_once(
        span,
        modifiers,
        copies_are_memcpy,
        #[inline(always)]
        move |copy| {
            list::with_retry(
                #[inline(always)]
                // SAFETY: `arrays` vouch for the host's side, and the table keeps the device's side allocated.
                move || unsafe { open.device.submit(&[copy]) },
            )
        },
    )
}

#[inline(always)]
fn run(
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    arrays: &MapArrays,
    phase: Phase,
    wait: Wait,
) -> Result<(), Error> {
    let queueing = submitter.device.device.queueing;
    if let Some(task) = Schedule::task_for_copies(queueing, wait, submitter.splits_batches()) {
        return run_deferred(submitter, buffers, arrays, phase, task);
    }
    apply(submitter, buffers, arrays, phase, Table::apply)
}

/// Runs the directive's rule, and tells the program and the listeners what it has found.
#[inline(always)]
fn apply<'w, T: MaybeTrace, R>(
    submitter: &mut Submitter<'w, T>,
    Buffers { decoder, plan, .. }: &mut Buffers,
    arrays: &MapArrays,
    phase: Phase,
    rule: impl FnOnce(&Table, Phase, &Maps, &mut Plan, &mut Submitter<'w, T>) -> Result<R, Box<MapError>>,
) -> Result<R, Error> {
    let (maps, device) = (&decoder.maps, submitter.device);
    if phase == Phase::Exit {
        tables::trace_items(submitter, maps, |_, item| device.table.device_address(item.span.start));
    }
    let result = submitter.with_table(
        #[inline(always)]
        |table, backend| rule(table, phase, maps, plan, backend),
    )?;
    if phase == Phase::Enter {
        tables::trace_items(submitter, maps, |index, item| plan.translate(index, item.span.start));
        if maps.returns_addresses() {
            decoder.return_addresses(arrays, |item| plan.translate(item, maps.items[item].base));
        }
    }
    if let Some(overrun) = plan.overrun() {
        diagnose::warn_of_overrun(device, submitter.directive, overrun);
    }
    Ok(result)
}

/// Queues the directive's copies, if it has any. Unless they end soon, the directive ends when its task is resumed.
#[inline(never)]
fn run_deferred(
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    arrays: &MapArrays,
    phase: Phase,
    task: Task,
) -> Result<(), Error> {
    if apply(submitter, buffers, arrays, phase, Table::plan_copies)? == Copies::Done {
        return Ok(());
    }
    let device = submitter.device;
    let queued =
        submitter.queue(buffers.plan.copies()).map_err(|fault| diagnose::failed_copy(device, &fault))?;
    device.table.offer(queued.clone(), &mut buffers.plan);
    if pending::ends_soon(&queued) {
        return wait_and_end(submitter, buffers, &queued);
    }
    pending::defer(task, submitter, buffers, queued, |submitter, buffers, queued| {
        wait_and_end(submitter, buffers, queued)
    });
    Ok(())
}

fn wait_and_end(
    submitter: &mut Submitter<impl MaybeTrace>,
    buffers: &mut Buffers,
    queued: &InFlight,
) -> Result<(), Error> {
    submitter.with_table(|table, backend| {
        backend.wait(queued).map_err(MapError::Transfer)?;
        table.end_queued(queued, &mut buffers.plan, backend);
        Ok(())
    })
}
