//! The parts of a trace.

use omptarget_plugin::batch::Granted;
use omptarget_plugin::timing::Interval;

use super::Origin;
use crate::abi::{ListItem, MapItem, Phase, Wait};
use crate::support::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Directive(Phase),
    Routine(Routine),
}

/// Each stands for its variants too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    Allocate,
    Free,
    Copy,
    Fill,
    Associate,
    Disassociate,
}

impl Default for Kind {
    fn default() -> Self {
        Self::Directive(Phase::Region)
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Directive(Phase::Region) => "target",
            Self::Directive(Phase::Enter) => "enter data",
            Self::Directive(Phase::Exit) => "exit data",
            Self::Directive(Phase::Update) => "update",
            Self::Routine(Routine::Allocate) => "omp_target_alloc",
            Self::Routine(Routine::Free) => "omp_target_free",
            Self::Routine(Routine::Copy) => "omp_target_memcpy",
            Self::Routine(Routine::Fill) => "omp_target_memset",
            Self::Routine(Routine::Associate) => "omp_target_associate_ptr",
            Self::Routine(Routine::Disassociate) => "omp_target_disassociate_ptr",
        }
    }
}

/// One run of a directive or routine on a device.
#[derive(Clone, Copy, Debug, Default)]
pub struct Construct {
    pub kind: Kind,
    pub wait: Wait,
    pub device: u8,
    /// The host's device number at the time.
    pub host: i32,
    /// Where the directive is.
    pub site: Origin,
    /// A region's kernel, by its name.
    pub kernel: Origin,
}

impl Construct {
    /// Equal for the runs that a report lists together.
    #[inline]
    pub(super) fn key(&self) -> (usize, usize) {
        let kind = match self.kind {
            Kind::Directive(phase) => phase as usize,
            Kind::Routine(routine) => 4 + routine as usize,
        };
        (self.site.number() << 32 | self.kernel.number(), kind << 8 | usize::from(self.device))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Allocate,
    Free,
    /// Attaching a pointer is one too.
    Upload,
    Download,
    /// From this device, which may be the construct's own.
    Peer(u8),
    Fill,
    Kernel {
        asked_teams: u32,
        granted: Granted,
    },
    Associate,
    Disassociate,
}

impl Action {
    #[inline]
    pub fn is_copy(self) -> bool {
        matches!(self, Self::Upload | Self::Download | Self::Peer(_))
    }
}

/// Something that a device does for a construct.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub action: Action,
    pub variable: Origin,
    /// The address on the host, or on the peer. 0 if there is none.
    pub other: usize,
    pub address: usize,
    pub bytes: usize,
    /// A copy whose `bytes` are the program's own, and lie side by side from `other` on.
    pub is_contiguous: bool,
    /// Known once it has finished, if a listener wants times.
    pub time: Interval,
}

impl Work {
    #[inline]
    pub fn new(action: Action, other: usize, address: usize, bytes: usize) -> Self {
        Self {
            action,
            variable: Origin::UNKNOWN,
            other,
            address,
            bytes,
            is_contiguous: false,
            time: Interval::default(),
        }
    }
}

/// What a construct does to a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefcountChange {
    Created,
    Raised,
    /// It is only copied to or from.
    Unchanged,
    Lowered,
    Removed,
}

/// Whose memory a mapping's device copy is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    /// It comes and goes with the mapping.
    Allocated,
    Host,
    /// An image's or the program's. The count is infinite.
    Fixed,
    /// A region's private copy, which is in no table.
    Private,
}

/// An entry of a device's table.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub host: Span,
    pub base: usize,
    pub address: usize,
    pub dynamic: u64,
    pub hold: u32,
    pub backing: Backing,
    /// The list item that made it.
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// As the construct leaves it.
    pub mapping: Mapping,
    pub refcount: RefcountChange,
    /// Which count changes, where one does.
    pub is_hold: bool,
}

/// A step of a construct, for the listeners that have callbacks.
#[derive(Clone, Copy)]
pub enum Event<'e> {
    /// With the directive's list items, as the compiler wrote them.
    Begin(&'e [(ListItem, Origin)]),
    /// The items that it maps, with mappers expanded, and each one's device address if it has one.
    Mapped(&'e [(MapItem, Option<usize>)]),
    Changed(&'e Change),
    /// A region's maps are made, and its private copies come next.
    Launch,
    Started(&'e Work),
    Finished(&'e Work),
    End,
}

/// What happens to a device apart from constructs.
#[derive(Clone, Copy)]
pub enum DeviceEvent<'e> {
    Opened {
        name: &'e str,
    },
    /// `library` is a number that no other load on the device has.
    Loaded {
        library: u64,
        file: &'e str,
        image: Span,
    },
    Unloaded {
        library: u64,
    },
}
