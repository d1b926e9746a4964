//! `target data`, `target enter data`, `target exit data` and `target update`.

use super::backend::OnDevice;
use super::workspace::Workspace;
use super::{Error, diagnose, select};
use crate::abi::{MapArrays, Phase, SourceString};

/// # Safety
/// `arrays` are as a compiler passes them for this phase, and the program's clauses name valid memory.
#[inline]
pub unsafe fn data(
    directive: SourceString,
    device: i64,
    arrays: &MapArrays,
    phase: Phase,
) -> Result<(), Error> {
    let on_device = |device| {
        Workspace::with(|workspace| {
            // SAFETY: the caller's promise.
            unsafe { workspace.read_maps(device, directive, arrays, phase)? };
            let Workspace { decoder, plan, origins, .. } = workspace;
            // SAFETY: the caller's promise.
            let backend = &mut unsafe { OnDevice::new(device, directive, origins) };
            match phase {
                Phase::Enter | Phase::Region => device.table.enter(&decoder.maps, plan, backend),
                Phase::Exit => device.table.exit(&decoder.maps, plan, backend),
                Phase::Update => device.table.update(&decoder.maps, plan, backend),
            }
            .map_err(|error| diagnose::map_error(device, &error))?;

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
