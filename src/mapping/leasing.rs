//! Enters and leaves a `target` region under a lease.
//!
//! This takes only regions whose items are each present or wholly absent, and leaves all else, errors
//! too, to `enter.rs`. Whoever next locks the shard turns a running lease into what that would have made.

use std::cell::Cell;

use omptarget_plugin::batch::{Op, Route};

use super::backend::{Backend, Hearing, Memory, SHORT_COPY};
use super::entry::{Attachment, Count, Entry, EntryId, POINTER, copy_of};
use super::lease::{Link, Member};
use super::plan::{Entered, Resolved, Steps};
use super::shard::{Shard, Spot};
use crate::abi::{Attach, Attaching, Claim, Maps, Modifiers, Pointee};
use crate::observe::event::{Change, Fate};
use crate::support::Span;

/// Bounds the memory that a shard keeps for its lease.
const MOST_CLAIMS: usize = 4096;

/// The region needs the whole rule.
pub(super) struct Declined;

fn require(condition: bool) -> Result<(), Declined> {
    if condition { Ok(()) } else { Err(Declined) }
}

/// What holds a range.
#[derive(Clone, Copy)]
enum Holder {
    Entry(EntryId),
    Member { start: usize, shift: usize },
}

impl Holder {
    #[inline(always)]
    fn on_device(self, shard: &Shard, host: usize) -> usize {
        match self {
            Self::Entry(id) => shard[id].on_device(host),
            Self::Member { shift, .. } => host.wrapping_add(shift),
        }
    }
}

/// Lists the copies for both ends. If it declines, it has changed nothing in the shard.
#[inline(always)]
pub(super) fn begin(
    shard: &mut Shard,
    maps: &Maps,
    entered: &mut Entered,
    steps: &mut Steps,
    backend: &mut impl Backend,
) -> Result<(), Declined> {
    steps.ops.clear();
    let count = maps.claims.len();
    if entered.resolved.len() != count || shard.lease.owed.len() != count {
        resize(shard, entered, count)?;
    }
    let done = take_recent(shard, &maps.claims, &mut entered.resolved);
    if done < count || maps.attaches_regardless {
        take_the_rest(shard, maps, done, &mut entered.resolved, steps, backend)?;
    }
    (shard.lease.is_running, entered.is_leased, entered.epoch) = (true, true, shard.epoch());
    Ok(())
}

#[inline(never)]
fn resize(shard: &mut Shard, entered: &mut Entered, count: usize) -> Result<(), Declined> {
    require(count <= MOST_CLAIMS)?;
    entered.resolved.resize(count, None);
    shard.lease.owed.resize(count, Cell::new(EntryId::NONE));
    Ok(())
}

/// Whether all that a claim does to its entry is to hold it.
#[inline(always)]
fn only_holds(claim: &Claim, entry: &Entry) -> bool {
    !entry.is_in_transit && !claim.modifiers.intersects(Modifiers::ALWAYS | Modifiers::HOLD)
}

#[inline(always)]
fn may_be_member(claim: &Claim) -> bool {
    !claim.modifiers.intersects(Modifiers::PRESENT | Modifiers::HOLD)
}

/// Resolves claims for as long as they are present and need no search, and says how many that is.
#[inline(always)]
fn take_recent(shard: &Shard, claims: &[Claim], resolved: &mut [Option<Resolved>]) -> usize {
    let owed = &shard.lease.owed[..claims.len()];
    for (index, (claim, resolved)) in claims.iter().zip(&mut resolved[..claims.len()]).enumerate() {
        let Some((id, entry)) = shard.recently(claim.span) else { return index };
        if !(only_holds(claim, entry) && claim.is_mapped) {
            return index;
        }
        *resolved = Some(Resolved::new(id, entry, Some(Count::Dynamic)));
        owed[index].set(id);
    }
    claims.len()
}

#[inline(never)]
fn take_the_rest<B: Backend>(
    shard: &mut Shard,
    maps: &Maps,
    done: usize,
    resolved: &mut [Option<Resolved>],
    steps: &mut Steps,
    backend: &mut B,
) -> Result<(), Declined> {
    steps.downloads.clear();
    let outcome = map_all(shard, &maps.claims, done, resolved, steps, backend).and_then(|has_all| {
        // Only now, so that a pointer finds what any item of the directive maps, in whatever order.
        if !has_all {
            look_up_all(shard, &maps.claims, resolved)?;
        }
        let may_attach = maps.attaches_regardless || !shard.lease.members().is_empty();
        if may_attach && !maps.attaches.is_empty() { link_all(shard, maps, steps) } else { Ok(()) }
    });
    match outcome {
        Ok(()) => note_members(shard, Fate::Created, backend),
        Err(Declined) => give_up(shard, &mut backend.memory()),
    }
    outcome
}

#[cold]
fn give_up(shard: &mut Shard, memory: &mut impl Memory) {
    shard.lease.free_members(memory);
}

/// Resolves the claims that are present or need storage, and says whether that is all of them.
#[inline(always)]
fn map_all(
    shard: &mut Shard,
    claims: &[Claim],
    done: usize,
    resolved: &mut [Option<Resolved>],
    steps: &mut Steps,
    backend: &mut impl Backend,
) -> Result<bool, Declined> {
    let (mut memory, mut has_all) = (backend.memory(), true);
    let mut room = if backend.shares_host_memory() { 0 } else { SHORT_COPY };
    for (index, (claim, resolved)) in (done..).zip(claims[done..].iter().zip(&mut resolved[done..])) {
        shard.lease.owed[index].set(EntryId::NONE);
        match shard.locate(claim.span) {
            Spot::Within(id) => *resolved = Some(take(shard, index, claim, Holder::Entry(id))?),
            _ if !claim.needs_storage() => (*resolved, has_all) = (None, false),
            Spot::Overlapping => return Err(Declined),
            Spot::Absent => {
                room = room.checked_sub(claim.span.size()).ok_or(Declined)?;
                require(may_be_member(claim))?;
                let Member { host, shift, .. } = member_for(shard, claim, &mut memory, backend)?;
                let counted = Some(Count::Dynamic);
                *resolved = Some(Resolved { id: EntryId::NONE, start: host.start, shift, counted });
                if claim.modifiers.contains(Modifiers::TO) {
                    steps.ops.push(copy_of(claim.span, shift, Route::Upload));
                }
                if claim.modifiers.contains(Modifiers::FROM) {
                    steps.downloads.push(copy_of(claim.span, shift, Route::Download));
                }
            }
        }
    }
    Ok(has_all)
}

#[inline(always)]
fn member_for(
    shard: &mut Shard,
    claim: &Claim,
    memory: &mut impl Memory,
    backend: &mut impl Backend,
) -> Result<Member, Declined> {
    let Claim { span: host, base, name, .. } = *claim;
    if let Some(member) = shard.lease.meeting(host) {
        return require(member.host.covers(host)).map(|()| *member);
    }
    require(!shard.lease.is_full())?;
    shard.expect_pointers_from(base, host);
    let origin = backend.origin(name);
    let (address, receipt) = memory.allocate(host).map_err(|_| Declined)?;
    let member = Member { host, shift: address.wrapping_sub(host.start), base, origin, receipt };
    shard.lease.add_member(member);
    Ok(member)
}

#[inline(always)]
fn take(shard: &Shard, index: usize, claim: &Claim, holder: Holder) -> Result<Resolved, Declined> {
    let counted = claim.is_mapped.then_some(Count::Dynamic);
    match holder {
        Holder::Entry(id) => {
            require(only_holds(claim, &shard[id]))?;
            if claim.is_mapped {
                shard.lease.owed[index].set(id);
            }
            Ok(Resolved::new(id, &shard[id], counted))
        }
        Holder::Member { start, shift } => {
            require(may_be_member(claim))?;
            Ok(Resolved { id: EntryId::NONE, start, shift, counted })
        }
    }
}

/// What holds `span`, or what it points to if it is empty.
#[inline(always)]
fn look_up(shard: &Shard, span: Span) -> Result<Option<Holder>, Declined> {
    let bytes = Span { end: span.end.max(span.start.wrapping_add(1)), ..span };
    if let Some(&Member { host, shift, .. }) = shard.lease.meeting(bytes) {
        return require(host.covers(span)).map(|()| Some(Holder::Member { start: host.start, shift }));
    }
    let found = match shard.locate(span) {
        Spot::Within(id) => Some(id),
        Spot::Overlapping => return Err(Declined),
        Spot::Absent if span.is_empty() && shard.may_be_in_extended_range(span.start) => {
            // A member could be the nearer neighbour.
            require(shard.lease.members().is_empty())?;
            shard.extended::<()>(span.start).map_err(|_| Declined)?
        }
        Spot::Absent => None,
    };
    found.map(|id| require(!shard[id].is_in_transit).map(|()| Holder::Entry(id))).transpose()
}

#[inline(never)]
fn look_up_all(shard: &Shard, claims: &[Claim], resolved: &mut [Option<Resolved>]) -> Result<(), Declined> {
    for (index, (claim, resolved)) in claims.iter().zip(resolved).enumerate() {
        if resolved.is_none() {
            match look_up(shard, claim.span)? {
                Some(holder) => *resolved = Some(take(shard, index, claim, holder)?),
                None => require(!claim.modifiers.contains(Modifiers::PRESENT))?,
            }
        }
    }
    Ok(())
}

/// Attaches the pointers in members. It declines if one in an entry is due.
#[inline(never)]
fn link_all(shard: &mut Shard, maps: &Maps, steps: &mut Steps) -> Result<(), Declined> {
    for &Attach { pointer, value, pointee, when } in &maps.attaches {
        let Some(holder) = look_up(shard, pointer)? else {
            require(when != Attaching::WithStorage)?;
            continue;
        };
        let pointee = match pointee {
            Pointee::Claim(claim) => maps.claims[claim].span,
            Pointee::At(address) => Span::at(address),
        };
        let Some(pointee) = look_up(shard, pointee)? else {
            require(when != Attaching::WithStorage)?;
            continue;
        };
        require(pointer.size() == POINTER)?;
        let link = Link { pointer: pointer.start, value: pointee.on_device(shard, value) };
        match (holder, pointee) {
            (Holder::Entry(_), Holder::Member { .. }) => return Err(Declined),
            (Holder::Entry(id), _) => require(when == Attaching::IfNew || has_link(&shard[id], link))?,
            (Holder::Member { shift, .. }, _) => {
                require(shard.lease.add_link(link))?;
                cut_out(&mut steps.downloads, pointer, shift);
                steps.ops.push(Op::Store { address: link.pointer.wrapping_add(shift), value: link.value });
            }
        }
    }
    Ok(())
}

/// Makes the downloads go around an attached pointer.
#[inline(always)]
fn cut_out(downloads: &mut Vec<Op>, pointer: Span, shift: usize) {
    for index in (0..downloads.len()).rev() {
        if let Op::Copy { destination: start, size, .. } = downloads[index]
            && start < pointer.end
            && pointer.start < start + size
        {
            downloads.swap_remove(index);
            for part in [Span { start, end: pointer.start }, Span { start: pointer.end, end: start + size }] {
                if part.start < part.end {
                    downloads.push(copy_of(part, shift, Route::Download));
                }
            }
        }
    }
}

/// Whether attaching the pointer again would change nothing.
fn has_link(entry: &Entry, Link { pointer, value }: Link) -> bool {
    let earlier = entry.attachments.as_ref().and_then(|attachments| attachments.floor(pointer));
    !entry.is_implied && earlier == Some((pointer, Attachment { size: POINTER, value }))
}

#[inline(always)]
pub(super) fn note_members(shard: &Shard, fate: Fate, backend: &mut impl Backend) {
    if backend.hearing() != Hearing::Nothing {
        for member in shard.lease.members() {
            backend.note(Change { mapping: member.entry().mapping(), fate, is_hold: false });
        }
    }
}

/// Makes the counts and the entries that a running lease stands for.
#[cold]
pub(super) fn publish(shard: &mut Shard, mut each_new: impl FnMut(EntryId, &mut Entry)) {
    // Its region then finds its entries again by their addresses.
    shard.end_epoch();
    let mut lease = std::mem::take(&mut shard.lease);
    lease.owed.sort_unstable();
    lease.owed.dedup();
    for id in lease.owed.iter().map(Cell::get).filter(|&id| id != EntryId::NONE) {
        shard[id].counts.raise(Count::Dynamic);
    }
    for member in lease.members() {
        let id = shard.add(member.entry());
        each_new(id, &mut shard[id]);
    }
    for &Link { pointer, value } in &lease.links {
        let id = shard.at(pointer).expect("it is in a member");
        shard.attachments_mut(id).insert(pointer, Attachment { size: POINTER, value });
    }
    lease.forget_members();
    lease.is_running = false;
    shard.lease = lease;
}
