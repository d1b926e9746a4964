//! Groups a construct's absent items: those that share bytes into one entry, and small ones into one block, a *pack*.
//!
//! ```c
//! #pragma omp target map(a, b, c)   // on a GPU: one block, one upload and one download
//! ```

use omptarget_plugin::batch::Op;

use crate::abi::{MapItem, Modifiers};
use crate::mapping::backend::{BlockId, Memory, NotCached};
use crate::support::Span;

/// For a larger item, the fixed cost of a copy is small beside that of its bytes.
const LARGEST_MEMBER: usize = 32 << 10;
/// Keeps a pack within what a plugin stages in one copy. Small in tests, so that they fill several.
const LARGEST_PACK: usize = if cfg!(test) { 40 + 2 * PADDING } else { 512 << 10 };
/// The most that a member is assumed to need for its alignment.
const PADDING: usize = 64;

/// The bytes of the members that have been chosen for a pack.
#[derive(Default)]
struct PackSize(usize);

impl PackSize {
    #[inline]
    fn has_room(&self) -> bool {
        self.0 < LARGEST_PACK
    }

    /// False, with nothing added, if the range is too large to be a member.
    #[inline]
    fn add(&mut self, host: Span) -> bool {
        let is_small = host.size() <= LARGEST_MEMBER;
        if is_small {
            self.0 += host.size() + PADDING;
        }
        is_small
    }
}

/// Whether these ranges can all be members of one pack.
#[inline]
pub fn fit_in_one(mut hosts: impl Iterator<Item = Span>) -> bool {
    let mut size = PackSize::default();
    hosts.all(|host| size.has_room() && size.add(host))
}

/// Reusable, so that packing allocates nothing once its vectors have grown.
#[derive(Debug, Default)]
pub struct Pack {
    /// They do not overlap. Each comes with its place among the construct's items.
    pub absent: Vec<(usize, MapItem)>,
    /// How many of `absent` have been considered.
    seen: usize,
    /// The current members, as indices into `absent` and as device addresses.
    members: Vec<usize>,
    pub addresses: Vec<usize>,
}

impl Pack {
    /// Starts over with these items.
    pub fn join<'c>(&mut self, absent: impl Iterator<Item = &'c MapItem>) {
        self.seen = 0;
        self.absent.clear();
        self.absent.extend(absent.copied().enumerate());
        self.absent.sort_by_key(|(_, item)| item.span.start);
        self.absent.dedup_by(|(next_place, next), (place, joined)| {
            let overlaps = next.span.start < joined.span.end;
            if overlaps {
                (*place, joined.span) = (*next_place.min(place), joined.span.hull(next.span));
                joined.modifiers |= next.modifiers & Modifiers::CLOSE;
            }
            overlaps
        });
    }

    /// A lazy region packs its items in this order, and the full rule must make the same copies.
    pub fn sort_as_listed(&mut self) {
        self.absent.sort_unstable_by_key(|&(place, _)| place);
    }

    /// Chooses the members of the next pack. False if there are not even two.
    pub fn choose(&mut self, needs_memory: impl Fn(&MapItem) -> bool) -> bool {
        self.members.clear();
        let mut size = PackSize::default();
        while let Some((_, item)) = self.absent.get(self.seen).filter(|_| size.has_room()) {
            if needs_memory(item) && size.add(item.span) {
                self.members.push(self.seen);
            }
            self.seen += 1;
        }
        self.members.len() > 1
    }

    /// Gets a block for the chosen members.
    pub fn allocate(&mut self, memory: &mut impl Memory) -> Result<(Span, BlockId), NotCached> {
        self.addresses.clear();
        memory.allocate_pack(
            self.members.iter().map(|&index| (&self.absent[index].1).into()),
            &mut self.addresses,
        )
    }

    /// Each member, with its device address.
    pub fn members(&self) -> impl Iterator<Item = (&MapItem, usize)> {
        self.members.iter().map(|&index| &self.absent[index].1).zip(self.addresses.iter().copied())
    }
}

/// Finds the runs of new blocks that lie side by side in one allocation of the plugin.
#[derive(Default)]
pub struct BlockRuns {
    current: Option<(Span, BlockId)>,
    length: usize,
}

impl BlockRuns {
    /// If `block` does not continue the current run, gives the `Fresh` operation for that run.
    pub fn add(&mut self, block: Span, block_id: BlockId) -> Option<Op> {
        if let Some((run, _)) =
            self.current.as_mut().filter(|(run, own)| run.end == block.start && *own == block_id)
        {
            (run.end, self.length) = (block.end, self.length + 1);
            return None;
        }
        std::mem::replace(self, Self { current: Some((block, block_id)), length: 1 }).finish()
    }

    pub fn finish(self) -> Option<Op> {
        let (run, _) = self.current.filter(|_| self.length > 1)?;
        Some(Op::Fresh { address: run.start, size: run.size() })
    }
}
