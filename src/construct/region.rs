//! The steps of a `target` region, whose decoded maps are in a workspace.

use std::sync::atomic::Ordering;

use omptarget_plugin::Fault;
use omptarget_plugin::abi::MemoryKind;
use omptarget_plugin::batch::{Convention, Launch, Op, Route};

use super::backend::OnDevice;
use super::workspace::Workspace;
use super::{Error, diagnose};
use crate::abi::{Argument, KernelCall, Maps, SourceString};
use crate::device::{Allocator, Capabilities, Layout, OpenDevice};
use crate::mapping::{MapError, Memory, Plan, Receipt, Table};
use crate::registry::Kernel;
use crate::support::sync::assert_no_lock_held;

#[derive(Clone, Copy)]
pub(super) struct Region {
    pub device: &'static OpenDevice,
    pub directive: SourceString,
}

/// The block that holds a region's private copies, if it has any.
#[must_use]
pub(super) struct Privates(Option<(usize, Receipt)>);

impl Region {
    /// # Safety
    /// It is used only with maps whose host ranges are valid for what their clauses do.
    #[inline(always)]
    pub unsafe fn new(device: &'static OpenDevice, directive: SourceString) -> Self {
        Self { device, directive }
    }

    /// Applies one of the table's rules.
    #[inline(always)]
    pub fn apply<R>(
        self,
        workspace: &mut Workspace,
        rule: impl FnOnce(&Table, &Maps, &mut Plan, &mut OnDevice) -> Result<R, Box<MapError>>,
    ) -> Result<R, Error> {
        // SAFETY: the promise made to `new`.
        let backend = &mut unsafe { OnDevice::new(self.device, self.directive, &mut workspace.origins) };
        rule(&self.device.table, &workspace.decoder.maps, &mut workspace.plan, backend)
            .map_err(|error| diagnose::map_error(self.device, &error))
    }

    #[inline(always)]
    pub fn enter(self, workspace: &mut Workspace) -> Result<(), Error> {
        if !workspace.decoder.maps.needs_table() {
            return Ok(());
        }
        self.apply(workspace, |table, maps, plan, backend| table.enter(maps, plan, backend))
    }

    #[inline(always)]
    pub fn end(self, workspace: &mut Workspace) -> Result<(), Error> {
        if !workspace.decoder.maps.needs_table() {
            return Ok(());
        }
        self.apply(workspace, |table, maps, plan, backend| table.end_region(maps, plan, backend))
    }

    /// Appends what fills the private copies to the workspace's operations. The launch points into the workspace.
    #[inline(always)]
    pub fn prepare(
        self,
        workspace: &mut Workspace,
        kernel: Kernel,
        call: &KernelCall,
    ) -> Result<(Launch, Privates), Error> {
        let has_privates = !workspace.decoder.maps.privates.is_empty();
        let privates = if has_privates { Some(copy_privates(workspace, self.device)?) } else { None };
        let convention = call.form.convention(kernel.compiler);
        translate_arguments(workspace, self.device, convention);
        let (arguments, argument_count) = (workspace.arguments.as_ptr(), workspace.arguments.len());
        let launch =
            Launch { kernel: kernel.handle, arguments, argument_count, convention, geometry: call.geometry };
        assert_no_lock_held();
        Ok((launch, Privates(privates)))
    }

    #[inline(always)]
    pub fn free(self, privates: Privates) {
        if let Privates(Some((block, receipt))) = privates {
            Allocator::new(&self.device.pool).free(block, receipt);
        }
    }

    #[cold]
    pub fn failed(self, fault: &Fault) -> Error {
        Error::new(format_args!("the region failed on device {}: {fault}", self.device.device.number))
    }
}

/// Packs the private copies into one block, and lists the operations that fill it.
fn copy_privates(workspace: &mut Workspace, device: &OpenDevice) -> Result<(usize, Receipt), Error> {
    let Workspace { decoder, plan, private_shifts: shifts, ops, .. } = workspace;
    let maps = &decoder.maps;
    let mut layout = Layout::default();
    shifts.clear();
    shifts.extend(
        maps.privates.iter().map(|private| layout.place(private.span).wrapping_sub(private.span.start)),
    );
    let size = layout.size;
    let allocated = Allocator::new(&device.pool).block(MemoryKind::Device, size.max(1));
    let (block, receipt) =
        allocated.map_err(|fault| diagnose::allocation(device, size, " for private variables", &fault))?;

    if device.device.has(Capabilities::COSTLY_CALLS) {
        ops.push(Op::Fresh { address: block, size });
    }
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
