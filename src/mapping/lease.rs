//! What a running `target` region holds, noted beside a shard's entries and not in them.
//!
//! Most regions end before anybody else looks at their shard, and then no entry was ever needed.

use std::cell::Cell;

use super::backend::{Memory, Receipt};
use super::entry::{Counts, Entry, EntryId, Storage};
use crate::observe::Origin;
use crate::support::Span;

/// The most members, and the most links. It bounds searches, and what is lost on a region that does not fit.
const MOST: usize = if cfg!(test) { 3 } else { 32 };

/// Reusable, so that a region allocates nothing once its vectors have grown.
#[derive(Default)]
pub(super) struct Lease {
    pub is_running: bool,
    /// For each claim, the entry to which it owes a count, or `NONE`.
    pub owed: Vec<Cell<EntryId>>,
    /// They are apart, and there are none between regions.
    members: Vec<Member>,
    /// Encloses the members.
    hull: Span,
    pub links: Vec<Link>,
}

/// What the region maps afresh.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub host: Span,
    /// Device address minus host address, wrapping.
    pub shift: usize,
    pub base: usize,
    pub origin: Origin,
    pub receipt: Receipt,
}

/// An attached pointer in a member.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub pointer: usize,
    /// What the device's copy holds.
    pub value: usize,
}

impl Member {
    /// The entry that it stands for, without its attachments.
    #[inline(always)]
    pub fn entry(&self) -> Entry {
        let (counts, storage) = (Counts { dynamic: 1, hold: 0 }, Storage::Owned(self.receipt));
        Entry { shift: self.shift, counts, storage, ..Entry::new(self.host, self.base, self.origin) }
    }
}

impl Lease {
    #[inline(always)]
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The first member that has a byte of `span`, which is not empty.
    #[inline(always)]
    pub fn meeting(&self, span: Span) -> Option<&Member> {
        let meets = |other: Span| span.start < other.end && other.start < span.end;
        if meets(self.hull) { self.members.iter().find(|member| meets(member.host)) } else { None }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.members.len() == MOST
    }

    #[inline(always)]
    pub fn add_member(&mut self, member: Member) {
        self.hull = if self.members.is_empty() { member.host } else { self.hull.hull(member.host) };
        self.members.push(member);
    }

    /// False if there is no room for it.
    #[inline(always)]
    pub fn add_link(&mut self, link: Link) -> bool {
        (self.links.len() < MOST).then(|| self.links.push(link)).is_some()
    }

    #[inline(always)]
    pub fn free_members(&mut self, memory: &mut impl Memory) {
        // Latest first, so that the next construct is given the same blocks again.
        for member in self.members.iter().rev() {
            memory.free(member.host.start.wrapping_add(member.shift), member.receipt);
        }
        self.forget_members();
    }

    #[inline(always)]
    pub fn forget_members(&mut self) {
        self.members.clear();
        self.links.clear();
        self.hull = Span::default();
    }
}
