//! `target data`, `target enter data`, `target exit data` and `target update`.

use super::region::Region;
use super::workspace::Workspace;
use super::{Error, diagnose, select, watched};
use crate::abi::{Ending, MapArrays, Phase, SourceString};
use crate::observe;

/// # Safety
/// `arrays` are as a compiler passes them for this phase, and the program's clauses name valid memory.
#[inline]
pub unsafe fn data(
    directive: SourceString,
    device: i64,
    arrays: &MapArrays,
    phase: Phase,
    ending: Ending,
) -> Result<(), Error> {
    let on_device = |device| {
        Workspace::with(|workspace| {
            // SAFETY: the caller's promise.
            unsafe { workspace.read_maps(device, directive, arrays, phase)? };
            // SAFETY: the caller's promise.
            let region = unsafe { Region::new(device, directive) };
            if observe::is_on() {
                // SAFETY: they have just been decoded.
                unsafe { watched::data(workspace, region, phase, ending, arrays)? };
            } else {
                region.apply(workspace, |table, maps, plan, backend| match phase {
                    Phase::Enter | Phase::Region => table.enter(maps, plan, backend),
                    Phase::Exit => table.exit(maps, plan, backend),
                    Phase::Update => table.update(maps, plan, backend),
                })?;
            }

            let Workspace { decoder, plan, .. } = workspace;
            if phase == Phase::Enter {
                // SAFETY: these are the arrays just decoded.
                unsafe {
                    decoder.return_addresses(arrays, |claim| {
                        plan.translate(claim, decoder.maps.claims[claim].base)
                    })
                };
            }
            if let Some(overrun) = plan.overrun() {
                diagnose::warn_of_overrun(device, directive, overrun);
            }
            Ok(())
        })
    };
    let done = select::for_construct(device).and_then(|device| device.map_or(Ok(()), on_device));
    done.map_err(|error| diagnose::at_directive(directive, error))
}
