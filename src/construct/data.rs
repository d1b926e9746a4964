//! `target data`, `target enter data`, `target exit data` and `target update`.

use omptarget_plugin::Fault;

use super::region::Region;
use super::workspace::Workspace;
use super::{Error, counted, diagnose, select, watched};
use crate::abi::{Ending, MapArrays, Phase, SourceString};
use crate::device::{Capabilities, OpenDevice};
use crate::mapping::MapError;
use crate::observe;

/// # Safety
/// `arrays` are as a compiler passes them for this phase, and the program's clauses name valid memory.
#[inline(always)]
pub unsafe fn data(
    directive: SourceString,
    device: i64,
    arrays: &MapArrays,
    phase: Phase,
    ending: Ending,
) -> Result<(), Error> {
    let at_directive = move |error| diagnose::at_directive(directive, error);
    let device = match select::if_open(device) {
        Ok(device) => device,
        Err(unopened) => match unopened.open().map_err(at_directive)? {
            Some(device) => device,
            None => return Ok(()),
        },
    };
    // SAFETY: the caller's promise.
    if let Some(done) = (phase == Phase::Update).then(|| unsafe { update_at_once(device, arrays) }).flatten()
    {
        return done.map_err(|fault| at_directive(diagnose::map_error(device, &MapError::Transfer(fault))));
    }
    let done = Workspace::with(
        #[inline(always)]
        // SAFETY: the caller's promise.
        |workspace| unsafe { run(workspace, Region::new(device, directive), arrays, phase, ending) },
    );
    done.map_err(at_directive)
}

/// `None` if the update is not one that needs no workspace.
///
/// # Safety
/// As for `data`.
#[inline(always)]
unsafe fn update_at_once(open: &OpenDevice, arrays: &MapArrays) -> Option<Result<(), Box<Fault>>> {
    if observe::is_on() || !open.device.has(Capabilities::IMMEDIATE_COPIES) {
        return None;
    }
    // SAFETY: the caller's promise. The table keeps the device side allocated.
    unsafe {
        let (span, modifiers) = arrays.lone_item()?;
        open.table.update_at_once(span, modifiers, |copy| open.device.submit(&[copy]))
    }
}

/// # Safety
/// As for `data`.
#[inline(always)]
unsafe fn run(
    workspace: &mut Workspace,
    region: Region,
    arrays: &MapArrays,
    phase: Phase,
    ending: Ending,
) -> Result<(), Error> {
    // SAFETY: the caller's promise.
    unsafe { workspace.read_maps(region.device, region.directive, arrays, phase)? };
    if !observe::is_on() {
        region.apply(
            workspace,
            #[inline(always)]
            |table, maps, plan, backend| table.apply(phase, maps, plan, backend),
        )?;
    } else if observe::only_counts() {
        counted::data(workspace, region, phase, ending)?;
    } else {
        // SAFETY: they have just been decoded.
        unsafe { watched::data(workspace, region, phase, ending, arrays)? };
    }

    let Workspace { decoder, plan, .. } = workspace;
    if phase == Phase::Enter {
        // SAFETY: these are the arrays just decoded.
        unsafe {
            decoder.return_addresses(arrays, |claim| plan.translate(claim, decoder.maps.claims[claim].base))
        };
    }
    if let Some(overrun) = plan.overrun() {
        diagnose::warn_of_overrun(region.device, region.directive, overrun);
    }
    Ok(())
}
