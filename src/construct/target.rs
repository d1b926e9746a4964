//! The `target` construct.

use super::region::Region;
use super::workspace::Workspace;
use super::{Error, counted, diagnose, queued, select, watched};
use crate::abi::{KernelCall, Phase, SourceString};
use crate::device::{Capabilities, OpenDevice};
use crate::observe;

/// Where a region runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ran {
    OnDevice,
    /// The caller is to run its own copy of the region.
    NotHere,
}

/// # Safety
/// `call` is as a compiler makes it, and the program's clauses name valid memory.
#[inline(always)]
pub unsafe fn target(directive: SourceString, device: i64, call: &mut KernelCall) -> Result<Ran, Error> {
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
        // SAFETY: the caller's promise.
        |workspace| unsafe { run(workspace, device, directive, call) },
    );
    ran.map(|()| Ran::OnDevice).map_err(at_directive)
}

/// # Safety
/// As for `target`.
#[inline(always)]
unsafe fn run(
    workspace: &mut Workspace,
    device: &'static OpenDevice,
    directive: SourceString,
    call: &mut KernelCall,
) -> Result<(), Error> {
    let kernel = workspace.kernel(device, call.key)?;
    // SAFETY: the caller's promise. The kernel's library is running this call, so it is still loaded.
    let region = unsafe {
        workspace.read_maps(device, directive, &call.arrays, Phase::Region)?;
        Region::new(device, directive)
    };
    if observe::is_on() {
        // SAFETY: they have just been decoded.
        return unsafe {
            if observe::only_counts() {
                counted::target(workspace, region, kernel, call)
            } else {
                watched::target(workspace, region, kernel, call)
            }
        };
    }
    if device.device.has(Capabilities::COSTLY_CALLS) {
        return queued::run(workspace, region, kernel, call);
    }
    region.enter(workspace)?;
    // SAFETY: they are this call's maps.
    unsafe { region.launch(workspace, kernel, call)? };
    region.end(workspace)
}
