//! Directives while somebody listens. They take the plain way, one step at a time, and tell of each.

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use super::backend::{Listener, OnDevice};
use super::region::Region;
use super::work::{self, Names};
use super::workspace::Workspace;
use super::{Error, report};
use crate::abi::{Claim, Ending, KernelCall, MapArrays, Maps, Phase, Private, SourceString};
use crate::device::Device;
use crate::mapping::{Hearing, MapError, Plan, Table};
use crate::observe::event::{Action, Backing, Change, Event, Fate, Work};
use crate::observe::{Origin, Watch, check};
use crate::registry::Kernel;

/// Tells of what the rules do. They run under a lock, so their changes are told afterwards.
struct Watched<'w, 's> {
    watch: &'w mut Watch<'s>,
    maps: &'w Maps,
    changes: &'w mut Vec<Change>,
    has_told_changes: bool,
}

impl Watched<'_, '_> {
    /// All but the removals, which follow the copies.
    fn tell_changes(&mut self) {
        if !std::mem::replace(&mut self.has_told_changes, true) {
            self.changes
                .iter()
                .filter(|change| change.fate != Fate::Removed)
                .for_each(|change| tell(self.watch, change));
        }
    }
}

fn tell(watch: &mut Watch, change @ &Change { mapping, fate, .. }: &Change) {
    watch.tell(Event::Changed(change));
    let action = match (fate, mapping.backing) {
        (Fate::Created, Backing::Allocated) => Action::Allocate,
        (Fate::Removed, Backing::Allocated) => Action::Free,
        _ => return,
    };
    let (other, bytes) = (mapping.host.start, mapping.host.size());
    watch.note(Work { action, variable: mapping.origin, other, address: mapping.address, bytes });
}

impl Listener for Watched<'_, '_> {
    #[inline]
    fn hearing(&self) -> Hearing {
        if self.watch.is_prompt() { Hearing::Everything } else { Hearing::Work }
    }

    #[inline]
    fn note(&mut self, change: Change) {
        self.changes.push(change);
    }

    fn is_brief(&self) -> bool {
        !self.watch.is_prompt()
    }

    unsafe fn submit(
        &mut self,
        device: &Device,
        ops: &[Op],
        mut origin: impl FnMut(SourceString) -> Origin,
    ) -> Result<(), Box<Fault>> {
        self.tell_changes();
        let mut names = Names::new(&self.maps.claims, &self.maps.sections, self.changes);
        // SAFETY: the caller's promise.
        unsafe { work::submit(self.watch, device, ops, |work| names.of(work, &mut origin)) }
    }
}

/// One directive, whose maps are decoded in a workspace.
struct Directive<'w, 's> {
    region: Region,
    watch: Watch<'s>,
    workspace: &'w mut Workspace,
    changes: &'w mut Vec<Change>,
}

impl Directive<'_, '_> {
    fn apply(
        &mut self,
        rule: impl FnOnce(&Table, &Maps, &mut Plan, &mut OnDevice<Watched>) -> Result<(), Box<MapError>>,
    ) -> Result<(), Error> {
        self.changes.clear();
        let (watch, changes) = (&mut self.watch, &mut *self.changes);
        self.region.apply_with(
            self.workspace,
            |maps| Watched { watch, maps, changes, has_told_changes: false },
            |table, maps, plan, backend| {
                rule(table, maps, plan, backend).map(|()| backend.listener.tell_changes())
            },
        )?;
        self.changes
            .iter()
            .filter(|change| change.fate == Fate::Removed)
            .for_each(|change| tell(&mut self.watch, change));
        Ok(())
    }

    fn enter(&mut self, phase: Phase) -> Result<(), Error> {
        self.apply(|table, maps, plan, backend| table.apply(phase, maps, plan, backend))?;
        self.tell_items(|plan, index, claim| plan.translate(index, claim.span.start));
        Ok(())
    }

    fn tell_items(&mut self, address: impl Fn(&Plan, usize, &Claim) -> Option<usize>) {
        if self.watch.is_prompt() {
            let Workspace { decoder, plan, .. } = &*self.workspace;
            let mapped = decoder.maps.claims.iter().enumerate().filter(|(_, claim)| claim.is_mapped);
            let items: Vec<_> = mapped.map(|(index, claim)| (*claim, address(plan, index, claim))).collect();
            self.watch.tell(Event::Mapped(&items));
        }
    }

    fn launch(&mut self, kernel: Kernel, call: &KernelCall) -> Result<(), Error> {
        let (region, watch) = (self.region, &mut self.watch);
        self.workspace.ops.clear();
        if check::is_on() {
            check::launch();
        }
        let (launch, privates) = region.prepare(self.workspace, kernel, call)?;
        let Workspace { ops, origins, decoder, private_shifts, .. } = &mut *self.workspace;
        ops.push(Op::Run(&launch));
        let mut name = |host: usize| {
            // SAFETY: the promise made for the region, whose arrays live through the call.
            let item = unsafe { call.arrays.listed() }.find(|item| item.begin == host);
            item.map_or(Origin::UNKNOWN, |item| origins.get(region.directive, item.name))
        };
        let copies = || decoder.maps.privates.iter().zip(private_shifts.iter());
        let note_copies = |watch: &mut Watch, action, name: &mut dyn FnMut(usize) -> Origin| {
            for (&Private { span, .. }, &shift) in copies() {
                let (other, address) = (span.start, span.start.wrapping_add(shift));
                watch.note(Work { action, variable: name(other), other, address, bytes: span.size() });
            }
        };
        note_copies(watch, Action::Allocate, &mut name);
        for (&Private { span, .. }, &shift) in copies().filter(|_| check::is_on()) {
            check::private(name(span.start), span, span.start.wrapping_add(shift));
        }
        let of_upload =
            |work: &Work| if work.action == Action::Upload { name(work.other) } else { Origin::UNKNOWN };
        // SAFETY: the promise made for the region, and `launch` lives through the call.
        unsafe { work::submit(watch, region.device.device, ops, of_upload) }
            .map_err(|fault| region.failed(&fault))?;
        note_copies(watch, Action::Free, &mut name);
        region.free(privates);
        Ok(())
    }
}

/// # Safety
/// `arrays` are those that the workspace has decoded.
#[inline]
unsafe fn watch(
    workspace: &mut Workspace,
    region: Region,
    what: (Phase, Ending, Origin),
    arrays: &MapArrays,
    steps: impl FnOnce(&mut Directive) -> Result<(), Error>,
) -> Result<(), Error> {
    let construct = region.describe(workspace, what);
    if check::is_on() {
        // SAFETY: the caller's promise.
        let items: Vec<_> = unsafe { arrays.listed() }.collect();
        check::begin(&construct, &items, |item| workspace.origins.get(region.directive, item.name));
    }
    let mut notebook = workspace.notebook.take().unwrap_or_default();
    // SAFETY: the caller's promise.
    let watch = notebook.session.begin(construct, || unsafe { arrays.listed() }.collect());
    let mut directive = Directive { region, watch, workspace, changes: &mut notebook.changes };
    steps(&mut directive)?;
    if directive.watch.is_prompt() {
        report::tables_after(Some(region.directive));
    }
    directive.watch.end();
    workspace.notebook = Some(notebook);
    Ok(())
}

/// # Safety
/// The workspace has decoded the call's arrays.
#[inline(never)]
pub(super) unsafe fn target(
    workspace: &mut Workspace,
    region: Region,
    kernel: Kernel,
    call: &KernelCall,
) -> Result<(), Error> {
    let steps = |directive: &mut Directive| {
        if !directive.workspace.decoder.maps.needs_table() {
            return directive.launch(kernel, call);
        }
        directive.enter(Phase::Region)?;
        directive.launch(kernel, call)?;
        directive.apply(|table, maps, plan, backend| table.end_region(maps, plan, backend))
    };
    // SAFETY: the caller's promise.
    unsafe { watch(workspace, region, (Phase::Region, call.ending, kernel.name), &call.arrays, steps) }
}

/// # Safety
/// The workspace has decoded `arrays`.
#[inline(never)]
pub(super) unsafe fn data(
    workspace: &mut Workspace,
    region: Region,
    phase: Phase,
    ending: Ending,
    arrays: &MapArrays,
) -> Result<(), Error> {
    let steps = |directive: &mut Directive| match phase {
        Phase::Enter | Phase::Region => directive.enter(phase),
        Phase::Exit => {
            directive.tell_items(|_, _, claim| region.device.table.device_address(claim.span.start));
            directive.apply(|table, maps, plan, backend| table.exit(maps, plan, backend))
        }
        Phase::Update => directive.apply(|table, maps, plan, backend| table.update(maps, plan, backend)),
    };
    // SAFETY: the caller's promise.
    unsafe { watch(workspace, region, (phase, ending, Origin::UNKNOWN), arrays, steps) }
}
