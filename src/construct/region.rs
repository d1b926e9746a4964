//! The steps of a `target` region, whose decoded maps are in a workspace.

use std::sync::atomic::Ordering;

use omptarget_plugin::Fault;
use omptarget_plugin::batch::{Convention, Launch, Op, Route};

use super::backend::{Nobody, OnDevice};
use super::workspace::Workspace;
use super::{Error, diagnose};
use crate::abi::{Arguments, Claim, Ending, KernelCall, Maps, Phase, SourceString};
use crate::device::{Allocator, Capabilities, Layout, OpenDevice, list};
use crate::mapping::{MapError, Memory, Plan, Receipt, Table};
use crate::observe::Origin;
use crate::observe::event::{Construct, Kind};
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

    /// For the listeners. `kernel` is a region's name.
    #[inline]
    pub fn describe(
        self,
        workspace: &mut Workspace,
        (phase, ending, kernel): (Phase, Ending, Origin),
    ) -> Construct {
        let site = workspace.origins.get(self.directive, SourceString::NONE);
        let (device, host) = (self.device.device.number, list::count() as i32);
        Construct { kind: Kind::Directive(phase), ending, device, host, site, kernel }
    }

    /// Applies one of the table's rules.
    #[inline(always)]
    pub fn apply<R>(
        self,
        workspace: &mut Workspace,
        rule: impl FnOnce(&Table, &Maps, &mut Plan, &mut OnDevice) -> Result<R, Box<MapError>>,
    ) -> Result<R, Error> {
        self.apply_with(workspace, |_| Nobody, rule)
    }

    #[inline(always)]
    pub fn apply_with<'w, L, R>(
        self,
        workspace: &'w mut Workspace,
        listener: impl FnOnce(&'w Maps) -> L,
        rule: impl FnOnce(&Table, &Maps, &mut Plan, &mut OnDevice<L>) -> Result<R, Box<MapError>>,
    ) -> Result<R, Error> {
        let Workspace { decoder, plan, origins, .. } = workspace;
        let maps = &decoder.maps;
        let listener = listener(maps);
        // SAFETY: the promise made to `new`.
        let backend = &mut unsafe { OnDevice::new(self.device, self.directive, origins, listener) };
        rule(&self.device.table, maps, plan, backend)
            .map_err(|error| diagnose::map_error(self.device, &error))
    }

    #[inline(always)]
    pub fn enter(self, workspace: &mut Workspace) -> Result<(), Error> {
        if !workspace.decoder.maps.needs_table() {
            return Ok(());
        }
        self.apply(workspace, |table, maps, plan, backend| table.enter_region(maps, plan, backend))
    }

    #[inline(always)]
    pub fn end(self, workspace: &mut Workspace) -> Result<(), Error> {
        if !workspace.decoder.maps.needs_table() {
            return Ok(());
        }
        self.apply(workspace, |table, maps, plan, backend| table.end_region(maps, plan, backend))
    }

    /// Appends what fills the private copies to the workspace's operations. The launch points into the workspace.
    pub fn prepare(
        self,
        workspace: &mut Workspace,
        kernel: Kernel,
        call: &KernelCall,
    ) -> Result<(Launch, Privates), Error> {
        let has_privates = !workspace.decoder.maps.privates.is_empty();
        let privates = if has_privates { Some(copy_privates(workspace, self.device)?) } else { None };
        let mut launch = call.launch;
        self.complete(&mut launch, workspace, kernel, call.convention);
        Ok((launch, Privates(privates)))
    }

    /// Fills in the kernel and its arguments.
    #[inline(always)]
    fn complete(
        self,
        launch: &mut Launch,
        workspace: &mut Workspace,
        kernel: Kernel,
        convention: Option<Convention>,
    ) {
        let Maps { claims, arguments, .. } = &mut workspace.decoder.maps;
        if !claims.is_empty() {
            translate_claims(arguments, claims, &workspace.plan);
        }
        if self.device.has_functions.load(Ordering::Relaxed) {
            translate_functions(arguments, &self.device.table);
        }
        (launch.kernel, launch.convention) = (kernel.handle, convention.unwrap_or(kernel.convention));
        let words = arguments.words(launch.convention);
        (launch.arguments, launch.argument_count) = (words.as_ptr(), words.len());
        assert_no_lock_held();
    }

    /// Fills the private copies, runs the kernel and waits for it.
    ///
    /// # Safety
    /// `call` is the one whose maps the workspace has entered.
    #[inline(always)]
    pub unsafe fn launch(
        self,
        workspace: &mut Workspace,
        kernel: Kernel,
        call: &mut KernelCall,
    ) -> Result<(), Error> {
        if !workspace.decoder.maps.privates.is_empty() {
            // SAFETY: the caller's promise.
            return unsafe { self.launch_with_privates(workspace, kernel, call) };
        }
        self.complete(&mut call.launch, workspace, kernel, call.convention);
        // SAFETY: the caller's promise.
        unsafe { self.submit(&[Op::Run(&call.launch)]) }
    }

    /// # Safety
    /// As for `launch`.
    #[inline(never)]
    unsafe fn launch_with_privates(
        self,
        workspace: &mut Workspace,
        kernel: Kernel,
        call: &mut KernelCall,
    ) -> Result<(), Error> {
        workspace.ops.clear();
        let privates = copy_privates(workspace, self.device)?;
        self.complete(&mut call.launch, workspace, kernel, call.convention);
        workspace.ops.push(Op::Run(&call.launch));
        // SAFETY: the caller's promise.
        unsafe { self.submit(&workspace.ops)? };
        self.free(Privates(Some(privates)));
        Ok(())
    }

    /// # Safety
    /// What `ops` point to is valid.
    #[inline(always)]
    unsafe fn submit(self, ops: &[Op]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.device.device.submit(ops) }.map_err(|fault| self.failed(&fault))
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

/// Packs the private copies into one block, points their arguments to it, and lists the operations that fill it.
#[inline(always)]
fn copy_privates(workspace: &mut Workspace, device: &OpenDevice) -> Result<(usize, Receipt), Error> {
    let Workspace { decoder, plan, private_shifts: shifts, ops, .. } = workspace;
    let maps = &mut decoder.maps;
    let mut layout = Layout::default();
    shifts.clear();
    for private in &maps.privates {
        shifts.push(layout.place(private.span).wrapping_sub(private.span.start));
    }
    let size = layout.size;
    let allocated = Allocator::new(&device.pool).block(size.max(1));
    let (block, receipt) =
        allocated.map_err(|fault| diagnose::allocation(device, size, " for private variables", &fault))?;

    if device.device.has(Capabilities::COSTLY_CALLS) {
        ops.push(Op::Fresh { address: block, size });
    }
    for (private, shift) in maps.privates.iter().zip(shifts.iter_mut()) {
        *shift = shift.wrapping_add(block);
        if let Some(argument) = private.argument {
            let base = maps.arguments.word(argument);
            *base = base.wrapping_add(*shift);
        }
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

/// A pointer to nothing that is mapped keeps its value (OpenMP 5.2, 5.8.6).
#[inline(never)]
fn translate_claims(arguments: &mut Arguments, claims: &[Claim], plan: &Plan) {
    for (claim, shift) in claims.iter().zip(plan.shifts()) {
        if let Some((argument, shift)) = claim.argument.zip(shift) {
            *arguments.word(argument) = claim.base.wrapping_add(shift);
        }
    }
}

#[inline(never)]
fn translate_functions(arguments: &mut Arguments, table: &Table) {
    for index in 0..arguments.pointers.len() {
        let pointer = arguments.word(arguments.pointers[index]);
        if *pointer != 0 {
            *pointer = table.device_function(*pointer).unwrap_or(*pointer);
        }
    }
}
