//! The `target` construct.

use omptarget_plugin::batch::Op;

use super::region::Region;
use super::workspace::Workspace;
use super::{Error, diagnose, queued, select, watched};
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
pub unsafe fn target(directive: SourceString, device: i64, call: &KernelCall) -> Result<Ran, Error> {
    let ran = select::for_construct(device).and_then(|device| match device {
        None => Ok(Ran::NotHere),
        // SAFETY: the caller's promise.
        Some(device) => Workspace::with(|workspace| unsafe { run(workspace, device, directive, call) })
            .map(|()| Ran::OnDevice),
    });
    ran.map_err(|error| diagnose::at_directive(directive, error))
}

/// # Safety
/// As for `target`.
#[inline(always)]
unsafe fn run(
    workspace: &mut Workspace,
    device: &'static OpenDevice,
    directive: SourceString,
    call: &KernelCall,
) -> Result<(), Error> {
    let (kernel, usage) = workspace.kernel(device, call.key)?;
    // SAFETY: the caller's promise. The kernel's library is running this call, so it is still loaded.
    let region = unsafe {
        workspace.read_maps(device, directive, &call.arrays, Phase::Region)?;
        Region::new(device, directive)
    };
    if observe::is_on() {
        // SAFETY: they have just been decoded.
        return unsafe { watched::target(workspace, region, kernel, call) };
    }
    if device.device.has(Capabilities::COSTLY_CALLS) {
        return queued::run(workspace, region, (kernel, usage), call);
    }
    region.enter(workspace)?;
    workspace.ops.clear();
    let (launch, privates) = region.prepare(workspace, kernel, call)?;
    workspace.ops.push(Op::Run(&launch));
    // SAFETY: the caller's promise, and `launch` lives through the call.
    unsafe { device.device.submit(&workspace.ops) }.map_err(|fault| region.failed(&fault))?;
    region.free(privates);
    region.end(workspace)
}
