//! Describes a device's operations to the listeners, for directives and routines alike.

use std::{ptr, slice};

use omptarget_plugin::Fault;
use omptarget_plugin::batch::{Granted, Op, Route};

use super::workspace::Workspace;
use crate::abi::{Claim, Ending, Modifiers, Section, SourceString};
use crate::device::{Device, list};
use crate::observe::event::{Action, Change, Construct, Kind, Routine, Work};
use crate::observe::{Count, Origin, Watch};

/// Lends the watch of one call of a routine.
#[inline(never)]
pub(super) fn routine<R>(device: &Device, routine: Routine, steps: impl FnOnce(&mut Watch) -> R) -> R {
    let (kind, ending, host) = (Kind::Routine(routine), Ending::Awaited, list::count() as i32);
    let construct = Construct {
        kind,
        ending,
        device: device.number,
        host,
        site: Origin::UNKNOWN,
        kernel: Origin::UNKNOWN,
    };
    Workspace::with(|workspace| {
        let mut watch = workspace.notebook.get_or_insert_default().session.begin(construct, Vec::new);
        let result = steps(&mut watch);
        watch.end();
        result
    })
}

/// # Safety
/// What `op` points to is valid.
#[inline(always)]
unsafe fn describe(device: &Device, op: &Op, is_detailed: bool) -> Option<Work> {
    let work = |action, other, address, bytes| {
        Some(Work { action, variable: Origin::UNKNOWN, other, address, bytes })
    };
    let copy = |route, destination, source, bytes| match route {
        Route::Upload => work(Action::Upload, source, destination, bytes),
        Route::Download => work(Action::Download, destination, source, bytes),
        Route::Peer(index) => {
            let peer = list::all().find(|peer| ptr::eq(peer.plugin, device.plugin) && peer.index == index)?;
            work(Action::Peer(peer.number), source, destination, bytes)
        }
    };
    // SAFETY: the caller's promise.
    unsafe {
        match *op {
            Op::Copy { route, destination, source, size } => copy(route, destination, source, size),
            Op::Strided { route, copy: section } => {
                copy(route, (*section).destination, (*section).source, (*section).size())
            }
            Op::Store { address, ref value } => {
                work(Action::Upload, ptr::from_ref(value) as usize, address, size_of::<usize>())
            }
            Op::Fill { address, size, .. } => work(Action::Fill, 0, address, size),
            Op::Run(launch) => {
                let granted = if is_detailed {
                    device.plugin.describe_launch(device.index, &*launch)
                } else {
                    Granted::ONE
                };
                work(Action::Kernel { asked_teams: (*launch).geometry.teams[0], granted }, 0, 0, 0)
            }
            Op::Fresh { .. } => None,
        }
    }
}

/// # Safety
/// What `ops` point to is valid.
#[inline(always)]
pub(super) unsafe fn count(count: &mut Count, device: &Device, ops: &[Op]) {
    for op in ops {
        // SAFETY: the caller's promise.
        unsafe { describe(device, op, false) }.inspect(|work| count.amounts.count(work));
    }
}

/// Submits the operations one at a time, so that each can be timed, and tells of each. `name` is asked only if somebody wants to know.
///
/// # Safety
/// Every address in `ops` is valid for what the operation does with it.
#[inline]
pub(super) unsafe fn submit(
    watch: &mut Watch,
    device: &Device,
    ops: &[Op],
    mut name: impl FnMut(&Work) -> Origin,
) -> Result<(), Box<Fault>> {
    let is_prompt = watch.is_prompt();
    // SAFETY: the caller's promise.
    unsafe {
        watch.begin_work();
        for op in ops {
            if let Some(work) = describe(device, op, is_prompt) {
                watch.perform(Work { variable: name(&work), ..work }, |_| {
                    device.submit(slice::from_ref(op))
                })?;
            }
        }
    }
    Ok(())
}

/// Finds the list item that a copy is for. Copies come in the items' order, so each search goes on from the last.
pub(super) struct Names<'n> {
    claims: &'n [Claim],
    sections: &'n [Section],
    changes: &'n [Change],
    last_claim: usize,
    last_change: usize,
}

fn find_from<'i, T>(items: &'i [T], last: &mut usize, is_match: impl Fn(&T) -> bool) -> Option<&'i T> {
    *last = (*last..items.len()).chain(0..*last).find(|&index| is_match(&items[index]))?;
    Some(&items[*last])
}

impl<'n> Names<'n> {
    pub fn new(claims: &'n [Claim], sections: &'n [Section], changes: &'n [Change]) -> Self {
        Self { claims, sections, changes, last_claim: 0, last_change: 0 }
    }

    /// An attached pointer, or an item with no name, goes by that of its mapping.
    pub fn of(&mut self, work: &Work, origin: impl FnOnce(SourceString) -> Origin) -> Origin {
        let holds =
            |change: &Change| work.address.wrapping_sub(change.mapping.address) < change.mapping.host.size();
        let mapping = find_from(self.changes, &mut self.last_change, holds).map(|change| change.mapping);
        let way = if work.action == Action::Upload { Modifiers::TO } else { Modifiers::FROM };
        let copies = |claim: &Claim| claim.modifiers.contains(way) && claim.span.contains(work.other);
        let is_of_an_item = mapping.is_some_and(|mapping| mapping.host.contains(work.other));
        let claim = is_of_an_item.then(|| {
            find_from(self.claims, &mut self.last_claim, copies)
                .or_else(|| self.sections.iter().map(|section| &section.claim).find(|claim| copies(claim)))
        });
        match claim.flatten().filter(|claim| claim.name != SourceString::NONE) {
            Some(claim) => origin(claim.name),
            None => mapping.map_or(Origin::UNKNOWN, |mapping| mapping.origin),
        }
    }
}
