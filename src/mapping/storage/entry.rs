//! One mapping: a range of host memory and its counterpart on the device.

use omptarget_plugin::batch::{Op, Route};

use super::stop::Stop;
use crate::abi::Modifiers;
use crate::mapping::backend::{BlockId, Memory};
use crate::observe::Origin;
use crate::support::{OrderedMap, Span};

pub const POINTER: usize = size_of::<usize>();

/// Names an entry until its shard's `Epoch` changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryId(pub u32);

impl EntryId {
    pub const NONE: Self = Self(u32::MAX);
}

/// Storage that no construct creates or removes. Its reference count is infinite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fixed {
    /// A `declare target` variable.
    Variable,
    /// An `indirect` function or a vtable.
    Function,
    /// By `omp_target_associate_ptr`.
    Associated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Storage {
    Owned(BlockId),
    /// A part of a block that other entries share.
    Packed(BlockId),
    /// The host's own.
    Shared,
    Fixed(Fixed),
    /// The entry is only a placeholder for addresses that another shard owns.
    Elsewhere,
    /// It has no block yet. Before the table is unlocked, it gets one or is removed.
    Unallocated,
}

impl Storage {
    /// Frees the device copy at `address`.
    #[inline(always)]
    pub fn release(self, address: usize, memory: &mut impl Memory) {
        match self {
            Self::Owned(block_id) => memory.free(address, block_id),
            Self::Packed(block_id) => memory.free_member(address, block_id),
            _ => {}
        }
    }
}

bitflags::bitflags! {
    /// What the current construct does to an entry. They are cleared before the table is unlocked.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Marks: u8 {
        /// The construct created it.
        const NEW = 1;
        const DYNAMIC = 1 << 1;
        const HOLD = 1 << 2;
        const DELETE = 1 << 3;
        /// A planned copy uses its memory.
        const COPIED = 1 << 4;
        /// A planned copy attaches a pointer in it.
        const ATTACHED = 1 << 5;
        /// A list item has been copied in this direction.
        const UPLOADED = 1 << 6;
        const DOWNLOADED = 1 << 7;
    }

    /// Unlike marks, these outlast the lock.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct State: u8 {
        /// A copy that creates, removes or attaches the entry is running, so other threads must wait.
        const IN_TRANSIT = 1;
        /// It was created only to hold an attached pointer, and lives as long as the maps through that pointer.
        const IMPLIED = 1 << 1;
    }
}

/// One of an entry's `Counts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Count {
    Dynamic = Marks::DYNAMIC.bits(),
    Hold = Marks::HOLD.bits(),
}

impl Count {
    /// The count that a map with these modifiers changes.
    #[inline]
    pub fn of(modifiers: Modifiers) -> Self {
        if modifiers.contains(Modifiers::HOLD) { Self::Hold } else { Self::Dynamic }
    }

    #[inline]
    pub fn mark(self) -> Marks {
        Marks::from_bits_retain(self as u8)
    }
}

/// OpenMP's reference count in the high 40 bits. The low 24 count `ompx_hold`, which `delete` leaves alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts(u64);

impl Counts {
    /// What one construct without `ompx_hold` leaves.
    pub const ONE: Self = Self(1 << 24);
    const HOLD_MASK: u64 = Self::ONE.0 - 1;

    #[inline]
    pub fn dynamic(self) -> u64 {
        self.0 / Self::ONE.0
    }

    #[inline]
    pub fn hold(self) -> u32 {
        (self.0 & Self::HOLD_MASK) as u32
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// A count stops at its greatest value.
    #[inline]
    pub fn raise(&mut self, count: Count) {
        self.0 = match count {
            Count::Dynamic => self.0.checked_add(Self::ONE.0).unwrap_or(self.0),
            Count::Hold => self.0 + u64::from(self.0 & Self::HOLD_MASK < Self::HOLD_MASK),
        };
    }

    /// The counts after a construct with these marks has ended.
    #[inline]
    pub fn released(self, marks: Marks) -> Self {
        let mut both = self.0;
        if marks.contains(Marks::DELETE) {
            both &= Self::HOLD_MASK;
        } else if marks.contains(Marks::DYNAMIC) && self.dynamic() > 0 {
            both -= Self::ONE.0;
        }
        Self(both - u64::from(marks.contains(Marks::HOLD) && self.hold() > 0))
    }
}

/// An attached pointer. Copies leave it out in both directions, so each side keeps its own value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    pub size: usize,
    /// What the device's copy holds.
    pub value: usize,
}

/// By the pointer's host address. The leaves are narrow, since most structures have few pointers.
pub type Attachments = OrderedMap<Attachment, 8>;

/// It has the size of a cache line. A large block of `malloc` starts 16 bytes into a line, so the last 16 bytes hold
/// what most constructs do not read.
#[derive(Debug)]
#[repr(C)]
pub struct Entry {
    pub host: Span,
    /// Device address minus host address, wrapping.
    pub shift: usize,
    pub counts: Counts,
    pub attachments: Option<Box<Attachments>>,
    pub storage: Storage,
    pub marks: Marks,
    pub state: State,
    /// The base of the list item that made it. Pointers from there up to `host` also find it.
    pub base: usize,
    pub origin: Origin,
    /// How many running copies use it. It cannot be removed until they are done.
    pub pins: u32,
}

const _: () = assert!(size_of::<Entry>() == 64);

impl Entry {
    #[inline]
    pub fn new(host: Span, base: usize, origin: Origin) -> Self {
        Self {
            host,
            shift: 0,
            base,
            counts: Counts::default(),
            storage: Storage::Shared,
            attachments: None,
            origin,
            pins: 0,
            marks: Marks::empty(),
            state: State::empty(),
        }
    }

    pub fn placeholder(host: Span) -> Self {
        Self {
            storage: Storage::Elsewhere,
            state: State::IN_TRANSIT,
            ..Self::new(host, host.start, Origin::UNKNOWN)
        }
    }

    /// Stops the rule if it may not see the entry.
    #[inline]
    pub fn check_settled<E>(&self) -> Result<(), Stop<E>> {
        #[cold]
        fn obstacle<E>(entry: &Entry) -> Stop<E> {
            if entry.storage == Storage::Elsewhere { Stop::Elsewhere } else { Stop::Wait }
        }
        if self.is_in_transit() { Err(obstacle(self)) } else { Ok(()) }
    }

    pub fn reservations(&self) -> usize {
        self.pins as usize + usize::from(self.is_in_transit())
    }

    /// Gives it device memory.
    #[inline]
    pub fn place(&mut self, address: usize, storage: Storage) {
        (self.shift, self.storage) = (address.wrapping_sub(self.host.start), storage);
    }

    #[inline]
    pub fn on_device(&self, host: usize) -> usize {
        host.wrapping_add(self.shift)
    }

    #[inline]
    pub fn is_in_transit(&self) -> bool {
        self.state.contains(State::IN_TRANSIT)
    }

    #[inline]
    pub fn is_implied(&self) -> bool {
        self.state.contains(State::IMPLIED)
    }

    #[inline]
    pub fn is_new(&self) -> bool {
        self.marks.contains(Marks::NEW)
    }

    /// Whether it has device memory of its own, which can be copied to and from.
    #[inline]
    pub fn has_own_bytes(&self) -> bool {
        matches!(
            self.storage,
            Storage::Owned(_) | Storage::Packed(_) | Storage::Fixed(Fixed::Variable | Fixed::Associated)
        )
    }

    #[inline]
    pub fn is_fixed(&self) -> bool {
        matches!(self.storage, Storage::Fixed(_))
    }

    #[inline]
    pub fn is_dead(&self) -> bool {
        self.counts.is_zero() && !self.is_fixed()
    }

    /// Frees the memory of an entry that has been removed.
    #[inline]
    pub fn release(&self, memory: &mut impl Memory) {
        self.storage.release(self.on_device(self.host.start), memory);
    }
}

/// `shift` is the device address minus the host address.
#[inline]
pub fn copy_of(host: Span, shift: usize, route: Route) -> Op {
    let device = host.start.wrapping_add(shift);
    let (destination, source) =
        if route == Route::Upload { (device, host.start) } else { (host.start, device) };
    Op::Copy { route, destination, source, size: host.size() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_count_runs_over_into_the_other() {
        let (most_dynamic, most_hold) = ((1 << 40) - 1, (1 << 24) - 1);
        let mut counts = Counts(u64::MAX - Counts::ONE.0 - 1);
        for count in [Count::Hold, Count::Hold, Count::Dynamic, Count::Dynamic] {
            counts.raise(count);
        }
        assert_eq!((counts.dynamic(), counts.hold()), (most_dynamic, most_hold));
        let deleted = counts.released(Marks::DELETE).released(Marks::DYNAMIC);
        assert_eq!((deleted.dynamic(), deleted.hold()), (0, most_hold));
        assert_eq!(Counts::ONE.released(Marks::HOLD), Counts::ONE);
    }
}
