//! `target data`, `target enter data`, `target exit data` and `target update`.

use super::region::Region;
use super::workspace::Workspace;
use super::{Error, diagnose, select, watched};
use crate::abi::{Ending, MapArrays, Phase, SourceString};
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
    let done = Workspace::with(
        #[inline(always)]
        // SAFETY: the caller's promise.
        |workspace| unsafe { run(workspace, Region::new(device, directive), arrays, phase, ending) },
    );
    done.map_err(at_directive)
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
    if observe::is_on() {
        // SAFETY: they have just been decoded.
        unsafe { watched::data(workspace, region, phase, ending, arrays)? };
    } else {
        region.apply(
            workspace,
            #[inline(always)]
            |table, maps, plan, backend| match phase {
                Phase::Enter | Phase::Region => table.enter(maps, plan, backend),
                Phase::Exit => table.exit(maps, plan, backend),
                Phase::Update => table.update(maps, plan, backend),
            },
        )?;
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
