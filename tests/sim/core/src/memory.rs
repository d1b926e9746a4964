//! The driver's allocations, and who may touch each.
//!
//! An address is never used twice and each block is followed by an inaccessible page, so that a
//! stale or stray pointer is caught.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::{mem, ptr};

use crate::arena::{self, ADDRESSES, Access, Arena, PAGE};
use crate::report::{give_up, note, violation};
use crate::settings::{MAX_GPUS, SETTINGS};

const POISON: u8 = 0xA5;
/// So much is poisoned at each end of a block, which leaves a huge one sparse.
const POISONED_BYTES: u64 = 4 << 20;
/// Leaves room below the first block for the base pointers of array sections.
const FIRST_ADDRESS: u64 = ADDRESSES.start + (64 << 30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// The code and variables of a loaded image.
    Module,
    Pinned,
    Managed,
    /// Pinned memory from HSA's pool for kernel arguments.
    Arguments,
    /// Addresses that stand for the program's own memory at `host`.
    Locked {
        host: u64,
    },
}

impl Kind {
    pub fn is_on_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed | Self::Arguments)
    }

    fn access(self) -> Access {
        match self {
            Self::Module => Access::Code,
            Self::Locked { .. } => Access::None,
            _ => Access::Data,
        }
    }
}

/// A set of GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gpus(u16);

impl Gpus {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u16::MAX);

    pub fn with(self, gpu: usize) -> Self {
        Self(self.0 | 1 << gpu)
    }

    pub fn contains(self, gpu: usize) -> bool {
        self.0 & 1 << gpu != 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..MAX_GPUS).filter(move |&gpu| self.contains(gpu))
    }
}

impl FromIterator<usize> for Gpus {
    fn from_iter<I: IntoIterator<Item = usize>>(gpus: I) -> Self {
        gpus.into_iter().fold(Self::NONE, Self::with)
    }
}

pub struct Request {
    pub kind: Kind,
    pub size: u64,
    /// At most a page. The block gets no more than it must.
    pub alignment: u64,
    pub owner: Option<usize>,
    pub gpus: Gpus,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: u64,
    pub size: u64,
    pub kind: Kind,
    pub owner: Option<usize>,
    /// Those that may touch it.
    pub gpus: Gpus,
}

impl Block {
    pub fn holds(&self, address: u64, size: u64) -> bool {
        address.checked_sub(self.start).is_some_and(|offset| offset < self.size && size <= self.size - offset)
    }

    fn pages(&self) -> Range<u64> {
        self.start / PAGE * PAGE..(self.start + self.size).next_multiple_of(PAGE)
    }

    /// The GPU against whose capacity it counts.
    fn charged_to(&self) -> Option<usize> {
        self.owner.filter(|_| self.kind == Kind::Device)
    }
}

pub type Change = (Range<u64>, Access);

#[derive(Default)]
struct Table {
    blocks: BTreeMap<u64, Block>,
    spent_addresses: u64,
    used: [u64; MAX_GPUS],
    /// For each GPU, what its worker has yet to learn.
    changes: [BTreeMap<u64, Change>; MAX_GPUS],
}

impl Table {
    fn place(&mut self, request: &Request, capacity: u64) -> Option<Block> {
        let &Request { kind, size, alignment, owner, gpus } = request;
        let mut block = Block { start: 0, size, kind, owner, gpus };
        if size > capacity.saturating_sub(block.charged_to().map_or(0, |gpu| self.used[gpu])) {
            return None;
        }
        let end = (FIRST_ADDRESS + self.spent_addresses).checked_add(size.checked_next_multiple_of(PAGE)?)?;
        if end >= ADDRESSES.end {
            return None;
        }
        self.spent_addresses = end + PAGE - FIRST_ADDRESS;
        block.start = (end - size) / alignment * alignment;
        if let Some(gpu) = block.charged_to() {
            self.used[gpu] += size;
        }
        self.announce(&block, gpus, kind.access());
        self.blocks.insert(block.start, block);
        Some(block)
    }

    fn remove(&mut self, start: u64) -> Option<Block> {
        let block = self.blocks.remove(&start)?;
        if let Some(gpu) = block.charged_to() {
            self.used[gpu] -= block.size;
        }
        self.announce(&block, block.gpus, Access::None);
        Some(block)
    }

    fn find(&self, address: u64, size: u64) -> Option<Block> {
        self.blocks
            .range(..=address)
            .next_back()
            .map(|(_, &block)| block)
            .filter(|block| block.holds(address, size))
    }

    fn announce(&mut self, block: &Block, gpus: Gpus, access: Access) {
        for gpu in gpus.iter() {
            self.changes[gpu].insert(block.start, (block.pages(), access));
        }
    }
}

pub struct Memory {
    arena: Arena,
    table: Mutex<Table>,
}

pub static MEMORY: LazyLock<Memory> = LazyLock::new(|| Memory {
    arena: Arena::create().unwrap_or_else(|error| give_up(format!("no room for device addresses: {error}"))),
    table: Mutex::default(),
});

impl Memory {
    /// `None` when memory has run out. The size is not zero.
    pub fn allocate(&self, request: Request) -> Option<u64> {
        const HOST_CAPACITY: u64 = 256 << 30;
        let capacity = if request.kind == Kind::Device { SETTINGS.memory } else { HOST_CAPACITY };
        let block = self.table.lock().unwrap().place(&request, capacity)?;
        if block.kind.access() == Access::Data {
            let length = block.size.min(POISONED_BYTES);
            self.fill(block.start, length, POISON);
            self.fill(block.start + block.size - length, length, POISON);
        }
        Self::show_to_host(&block, Access::Data);
        note(format_args!("allocate {:?} {} bytes at {:#x}", block.kind, block.size, block.start));
        Some(block.start)
    }

    /// Frees the block that begins at `start`, if there is one and it is `expected`.
    pub fn free(&self, start: u64, expected: impl Fn(&Block) -> bool) -> Option<Block> {
        let block = {
            let mut table = self.table.lock().unwrap();
            table.blocks.get(&start).filter(|block| expected(block))?;
            table.remove(start)?
        };
        Self::show_to_host(&block, Access::None);
        self.arena.discard(&block.pages());
        note(format_args!("free {:?} {} bytes at {start:#x}", block.kind, block.size));
        Some(block)
    }

    fn show_to_host(block: &Block, access: Access) {
        if block.kind.is_on_host() {
            arena::protect(&block.pages(), access)
                .unwrap_or_else(|error| give_up(format!("mprotect: {error}")));
        }
    }

    /// Lets just `gpus` touch the block that begins at `start`.
    pub fn share(&self, start: u64, gpus: Gpus) {
        let mut table = self.table.lock().unwrap();
        let Some(block) = table.blocks.get_mut(&start) else { return };
        let before = mem::replace(block, Block { gpus, ..*block });
        table.announce(&before, before.gpus, Access::None);
        table.announce(&before, gpus, before.kind.access());
    }

    /// The live block that holds all of these bytes.
    pub fn find(&self, address: u64, size: u64) -> Option<Block> {
        self.table.lock().unwrap().find(address, size)
    }

    /// The same, where it is a violation if there is none.
    pub fn require(&self, what: &str, address: u64, size: u64) -> Block {
        self.find(address, size).unwrap_or_else(|| {
            violation(format!("{what}, {size} bytes at {address:#x}, lies in no live allocation"))
        })
    }

    /// The same, where `gpu` must also have access.
    pub fn require_reachable(&self, what: &str, gpu: usize, address: u64, size: u64) -> Block {
        let block = self.require(what, address, size);
        crate::require!(block.gpus.contains(gpu), "GPU {gpu} has no access to {what}");
        block
    }

    pub fn blocks(&self, wanted: impl Fn(&Block) -> bool) -> Vec<Block> {
        self.table.lock().unwrap().blocks.values().copied().filter(wanted).collect()
    }

    pub fn available(&self, gpu: usize) -> u64 {
        SETTINGS.memory - self.table.lock().unwrap().used[gpu]
    }

    /// Where the simulator finds these bytes of the arena.
    pub fn alias(&self, address: u64, size: u64) -> *mut u8 {
        self.arena.alias(address, size)
    }

    pub fn read(&self, address: u64, size: u64) -> Vec<u8> {
        let source = self.alias(address, size);
        let mut bytes = vec![0; size as usize];
        // SAFETY: the alias is always mapped.
        unsafe { ptr::copy_nonoverlapping(source, bytes.as_mut_ptr(), bytes.len()) };
        bytes
    }

    pub fn write(&self, address: u64, bytes: &[u8]) {
        // SAFETY: the alias is always mapped.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.alias(address, bytes.len() as u64), bytes.len())
        };
    }

    pub fn fill(&self, address: u64, size: u64, byte: u8) {
        // SAFETY: the alias is always mapped.
        unsafe { self.alias(address, size).write_bytes(byte, size as usize) };
    }

    pub(crate) fn take_changes(&self, gpu: usize) -> Vec<Change> {
        mem::take(&mut self.table.lock().unwrap().changes[gpu]).into_values().collect()
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.arena.path()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_gpu(gpu: usize, size: u64) -> Request {
        Request { kind: Kind::Device, size, alignment: 256, owner: Some(gpu), gpus: Gpus::NONE.with(gpu) }
    }

    #[test]
    fn a_range_is_found_only_inside_one_live_block() {
        let mut table = Table::default();
        let start = table.place(&on_gpu(0, 100), 1000).unwrap().start;
        assert!(table.find(start + 99, 1).is_some());
        for (address, size) in [(start - 1, 2), (start + 99, 2), (start + 100, 0), (start + 1, u64::MAX)] {
            assert!(table.find(address, size).is_none());
        }
        table.remove(start);
        assert_ne!(table.place(&on_gpu(0, 100), 1000).unwrap().start, start);
        assert!(table.find(start, 1).is_none());
    }

    #[test]
    fn each_gpu_has_its_own_capacity_and_regains_what_is_freed() {
        let mut table = Table::default();
        let first = table.place(&on_gpu(0, 600), 1000).unwrap();
        assert!(table.place(&on_gpu(0, 600), 1000).is_none());
        assert!(table.place(&on_gpu(1, 600), 1000).is_some());
        table.remove(first.start);
        assert!(table.place(&on_gpu(0, 1000), 1000).is_some());
        assert!(table.place(&on_gpu(2, u64::MAX), u64::MAX).is_none());
    }
}
