//! The `target` construct.

use std::sync::atomic::Ordering;

use omptarget_plugin::abi::MemoryKind;
use omptarget_plugin::batch::{Convention, Launch, Op, Route};

use super::backend::OnDevice;
use super::workspace::Workspace;
use super::{Error, diagnose, select};
use crate::abi::{Argument, KernelCall, Phase, SourceString};
use crate::device::{Allocator, OpenDevice, copy_alignment};
use crate::mapping::{Memory, Receipt};
use crate::support::sync::assert_no_lock_held;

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
    let kernel = workspace.kernel(device, call.key)?;
    // SAFETY: the caller's promise.
    unsafe { workspace.read_maps(device, directive, &call.arrays, Phase::Region)? };
    let needs_table = workspace.decoder.maps.needs_table();
    let refused = |error: Box<_>| diagnose::map_error(device, &error);
    if needs_table {
        // SAFETY: the caller's promise.
        let backend = &mut unsafe { OnDevice::new(device, directive, &mut workspace.origins) };
        device.table.enter(&workspace.decoder.maps, &mut workspace.plan, backend).map_err(refused)?;
    }

    workspace.ops.clear();
    let has_privates = !workspace.decoder.maps.privates.is_empty();
    let privates = if has_privates { Some(copy_privates(workspace, device)?) } else { None };
    let convention = call.form.convention(kernel.compiler);
    translate_arguments(workspace, device, convention);
    let (arguments, argument_count) = (workspace.arguments.as_ptr(), workspace.arguments.len());
    let launch =
        Launch { kernel: kernel.handle, arguments, argument_count, convention, geometry: call.geometry };
    workspace.ops.push(Op::Run(&launch));
    assert_no_lock_held();
    // SAFETY: the caller's promise. The kernel's library is running this call, so it is still loaded.
    unsafe { device.device.submit(&workspace.ops) }.map_err(|fault| {
        Error::new(format_args!("the region failed on device {}: {fault}", device.device.number))
    })?;

    if let Some((block, receipt)) = privates {
        Allocator::new(&device.pool).free(block, receipt);
    }
    if needs_table {
        // SAFETY: the caller's promise.
        let backend = &mut unsafe { OnDevice::new(device, directive, &mut workspace.origins) };
        device.table.end_region(&workspace.decoder.maps, &mut workspace.plan, backend).map_err(refused)?;
    }
    Ok(())
}

/// Packs the private copies into one block, and lists the operations that fill it.
fn copy_privates(workspace: &mut Workspace, device: &OpenDevice) -> Result<(usize, Receipt), Error> {
    let Workspace { decoder, plan, private_shifts: shifts, ops, .. } = workspace;
    let maps = &decoder.maps;
    shifts.clear();
    let mut size = 0usize;
    for private in &maps.privates {
        let padding = private.span.start.wrapping_sub(size) & (copy_alignment(private.span) - 1);
        shifts.push(size.wrapping_add(padding).wrapping_sub(private.span.start));
        size = size.saturating_add(padding).saturating_add(private.span.size());
    }
    let allocated = Allocator::new(&device.pool).block(MemoryKind::Device, size.max(1));
    let (block, receipt) =
        allocated.map_err(|fault| diagnose::allocation(device, size, " for private variables", &fault))?;

    for (private, shift) in maps.privates.iter().zip(shifts.iter_mut()) {
        *shift = shift.wrapping_add(block);
        if private.is_initialized {
            let (source, size) = (private.span.start, private.span.size());
            ops.push(Op::Copy {
                route: Route::Upload,
                destination: source.wrapping_add(*shift),
                source,
                size,
            });
        }
    }
    for capture in &maps.captures {
        if let Some(value) = plan.translate(capture.claim, maps.claims[capture.claim].base) {
            ops.push(Op::Store { address: capture.pointer.wrapping_add(shifts[capture.private]), value });
        }
    }
    Ok((block, receipt))
}

#[inline(always)]
fn translate_arguments(workspace: &mut Workspace, device: &OpenDevice, convention: Convention) {
    let Workspace { decoder, plan, private_shifts, arguments, .. } = workspace;
    let maps = &decoder.maps;
    arguments.clear();
    if convention == Convention::EnvironmentFirst {
        arguments.push(0);
    }
    arguments.extend(maps.arguments.iter().map(|argument| match *argument {
        Argument::Value(value) => value,
        Argument::Pointer(value) => {
            let is_candidate = value != 0 && device.has_functions.load(Ordering::Relaxed);
            is_candidate.then(|| device.table.device_function(value)).flatten().unwrap_or(value)
        }
        // A pointer to nothing that is mapped keeps its value (OpenMP 5.2, 5.8.6).
        Argument::Claim(claim) => {
            plan.translate(claim, maps.claims[claim].base).unwrap_or(maps.claims[claim].base)
        }
        Argument::Private(private) => maps.privates[private].base.wrapping_add(private_shifts[private]),
    }));
}
