//! The device address space: live blocks, freed blocks, and which of them the worker has mapped.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;

use omptarget_notice::Origin;
use omptarget_trap::memory::{self, Placement, Protection, Source};
use omptarget_trap::{PAGE, Span};
use omptarget_wire::{ARENA, Change};

use super::storage::Storage;
use super::{Block, Content, LaunchState, Purpose, Window};

/// The size of the unmapped gap on each side of a block. It is wide until there are many blocks.
const WIDE_GAP: usize = 64 << 20;
const NARROW_GAP: usize = 64 << 10;
const MANY_BLOCKS: usize = 4096;
/// Linux allows a process about 65,000 memory mappings.
const MAX_IN_WORKER: usize = 8192;
/// How many freed blocks are remembered.
const MAX_QUARANTINED: usize = 1 << 15;

const FIRST_PATIENCE: u64 = 8;

/// A block that has been freed.
pub struct FreedBlock {
    pub block: Block,
    pub site: Origin,
}

/// The block whose reservation contains an address.
pub enum BlockLookup<'a> {
    Live(&'a mut Block),
    Freed(&'a FreedBlock),
    Elsewhere,
}

/// A block's key is the start of its reservation.
pub struct Arena {
    storage: Storage,
    next: usize,
    blocks: BTreeMap<usize, Block>,
    freed: BTreeMap<usize, FreedBlock>,
    quarantine: VecDeque<usize>,
    /// The blocks that the worker has mapped, and their protection. Single pages of an inaccessible block may
    /// be unprotected.
    in_worker: BTreeMap<usize, Protection>,
    /// Changes that have not been sent to the worker yet.
    pub changes: Vec<Change>,
}

impl Arena {
    pub fn new() -> io::Result<Self> {
        // SAFETY: nothing is replaced.
        unsafe { memory::map(ARENA, Source::Reserved, Placement::IfFree) }?;
        let (blocks, freed, quarantine, in_worker, changes) = Default::default();
        Ok(Self {
            storage: Storage::new()?,
            next: ARENA.start,
            blocks,
            freed,
            quarantine,
            in_worker,
            changes,
        })
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.storage.descriptor()
    }

    pub fn copy_to(&self, file: &File) -> io::Result<()> {
        self.blocks.values().try_for_each(|block| self.storage.copy(block.window, file))
    }

    /// In a forked child: switches to `file`, the result of `copy_to`. The child's worker has that file too.
    pub fn move_to(&mut self, file: File) -> io::Result<()> {
        self.storage.move_to(file)?;
        for (key, protection) in &mut self.in_worker {
            let Window { pages, offset, .. } = self.blocks[key].window;
            *protection = Protection::NoAccess;
            self.changes.push(Change::Mmap { pages, offset, protection: *protection });
        }
        let mut exposed = self.blocks.values().filter(|block| block.is_exposed);
        // SAFETY: the same bytes were there.
        exposed.try_for_each(|block| unsafe { self.storage.mmap_in_program(block.window) })
    }

    /// An address is reused only after all the others have been used.
    fn find_room(&mut self, size: usize) -> Option<Span> {
        let mut laps = 0;
        while laps < 2 {
            let room = Span::sized(self.next, size);
            let last = self.blocks.range(..room.end).next_back().map(|(_, block)| block.reservation);
            self.next = room.end;
            if !ARENA.covers(room) {
                (self.next, laps) = (ARENA.start, laps + 1);
            } else if let Some(taken) = last.filter(|taken| taken.meets(room)) {
                self.next = taken.end;
            } else {
                return Some(room);
            }
        }
        None
    }

    pub fn allocate(
        &mut self,
        device: u32,
        size: usize,
        alignment: usize,
        purpose: Purpose,
    ) -> Option<&mut Block> {
        let gap = if self.blocks.len() > MANY_BLOCKS { NARROW_GAP } else { WIDE_GAP };
        let length = size.next_multiple_of(PAGE);
        let reservation = self.find_room(length + 2 * gap)?;
        let window = self.storage.take(Span::sized(reservation.start + gap, length))?;

        let bytes = Span::sized((window.pages.end - size) / alignment * alignment, size);
        Some(self.add(device, reservation, window, bytes, purpose))
    }

    /// Maps the block at this address into the program too. Returns false if there is no such block, it is
    /// mapped already, or mapping fails.
    pub fn expose(&mut self, address: usize) -> bool {
        let Some((_, block)) = self.blocks.range_mut(..=address).next_back() else { return false };
        let is_hidden = ARENA.contains(address) && block.window.pages.contains(address) && !block.is_exposed;
        // SAFETY: these addresses were only reserved.
        if !is_hidden || unsafe { self.storage.mmap_in_program(block.window) }.is_err() {
            return false;
        }
        block.is_exposed = true;
        block.expect_partial_write();
        true
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Whether there are too many blocks to give each its own memory mapping.
    pub fn has_too_many_blocks(&self) -> bool {
        self.blocks.len() > MAX_IN_WORKER
    }

    /// Creates a block for pages that the worker already has, and will next move into the storage file.
    pub fn adopt(&mut self, device: u32, pages: Span) -> Option<&mut Block> {
        let window = self.storage.take(pages)?;
        self.storage.clear(window);
        self.in_worker.insert(pages.start, Protection::ReadWrite);
        Some(self.add(device, pages, window, pages, Purpose::Image))
    }

    fn add(
        &mut self,
        device: u32,
        reservation: Span,
        window: Window,
        bytes: Span,
        purpose: Purpose,
    ) -> &mut Block {
        let is_checked = matches!(purpose, Purpose::Map | Purpose::Explicit);
        let content = if is_checked { Content::Recycled } else { Content::Defined };
        let (origin, launch_state) = (Origin::default(), LaunchState::default());
        let block = Block {
            device,
            reservation,
            window,
            bytes,
            purpose,
            content,
            origin,
            to_host: None,
            launch_state,
            is_exposed: false,
            last_launch: 0,
            patience: FIRST_PATIENCE,
        };
        block.poison_redzones();
        self.blocks.entry(reservation.start).or_insert(block)
    }

    /// The caller must `release` the window when it no longer needs the bytes.
    pub fn free(&mut self, key: usize, site: Origin) -> Option<Window> {
        let block = self.blocks.remove(&key)?;
        let (window, was_in_worker) = (block.window, self.in_worker.remove(&key).is_some());
        if block.purpose == Purpose::Image {
            return Some(window);
        }
        if block.is_exposed {
            // SAFETY: the program has freed them. If this fails, they only stay accessible.
            drop(unsafe { memory::map(window.pages, Source::Reserved, Placement::Replacing) });
        }
        self.changes.extend(was_in_worker.then_some(Change::Remove(block.reservation)));
        self.freed.insert(key, FreedBlock { block, site });
        self.quarantine.push_back(key);
        if self.quarantine.len() > MAX_QUARANTINED {
            self.quarantine.pop_front().and_then(|oldest| self.freed.remove(&oldest));
        }
        Some(window)
    }

    pub fn release(&mut self, window: Window) {
        self.storage.release(window);
    }

    pub fn look_up(&mut self, address: usize) -> BlockLookup<'_> {
        let live = self.blocks.range_mut(..=address).next_back().map(|(_, block)| block);
        let freed = self.freed.range(..=address).next_back().map(|(_, freed)| freed);
        match (live, freed) {
            (Some(block), _) if block.reservation.contains(address) => BlockLookup::Live(block),
            (_, Some(freed)) if freed.block.reservation.contains(address) => BlockLookup::Freed(freed),
            _ => BlockLookup::Elsewhere,
        }
    }

    /// The live block whose reservation contains the address.
    pub fn block(&mut self, address: usize) -> Option<&mut Block> {
        if let BlockLookup::Live(block) = self.look_up(address) { Some(block) } else { None }
    }

    pub fn is_in_worker(&self, key: usize) -> bool {
        self.in_worker.contains_key(&key)
    }

    pub fn in_worker(&self) -> Vec<usize> {
        self.in_worker.keys().copied().collect()
    }

    /// A kernel that needs it again will fault.
    pub fn remove_from_worker(&mut self, key: usize) {
        self.in_worker.remove(&key);
        self.changes.push(Change::Remove(self.blocks[&key].window.pages));
    }

    /// Queues a change that maps the block in the worker, with the same protection on all pages.
    pub fn mmap_in_worker(&mut self, key: usize, protection: Protection) {
        if self.in_worker.len() >= MAX_IN_WORKER && !self.is_in_worker(key) {
            let hidden = self.in_worker.keys().copied().filter(|&key| ARENA.contains(key));
            hidden.collect::<Vec<_>>().into_iter().for_each(|key| self.remove_from_worker(key));
        }
        let Window { pages, offset, .. } = self.blocks[&key].window;
        match self.in_worker.insert(key, protection) {
            None => self.changes.push(Change::Mmap { pages, offset, protection }),
            Some(Protection::ReadWrite) if protection == Protection::ReadWrite => {}
            Some(_) => self.changes.push(Change::Protect(pages, protection)),
        }
    }
}
