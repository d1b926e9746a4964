//! Why a construct's maps cannot be carried out.

use omptarget_plugin::Fault;

use super::storage::entry::{Entry, Fixed, Storage};
use super::storage::stop::Stop;
use crate::abi::MapItem;
use crate::observe::Origin;
use crate::support::Span;

/// An entry, for messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntrySummary {
    pub host: Span,
    pub fixed: Option<Fixed>,
    pub origin: Origin,
}

impl Entry {
    pub fn summary(&self) -> EntrySummary {
        let fixed = if let Storage::Fixed(fixed) = self.storage { Some(fixed) } else { None };
        EntrySummary { host: self.host, fixed, origin: self.origin }
    }
}

#[derive(Debug)]
pub enum MapError {
    /// The item is partly inside an earlier mapping.
    Conflict {
        item: MapItem,
        earlier: EntrySummary,
    },
    /// The item has the `present` modifier, and none or only this part of it is mapped.
    NotPresent {
        item: MapItem,
        part: Option<EntrySummary>,
    },
    Allocation {
        host: Span,
        origin: Origin,
        fault: Box<Fault>,
    },
    Transfer(Box<Fault>),
}

/// A copy that reached beyond its mapping. Of an upload, the mapped part has been made.
#[derive(Clone, Copy, Debug)]
pub struct Overrun {
    pub item: MapItem,
    pub mapped: EntrySummary,
}

#[derive(Debug, thiserror::Error)]
pub enum AssociationError {
    #[error("the host memory is already mapped, at {}", .0.host)]
    Taken(EntrySummary),
    #[error("the pointer was not associated by omp_target_associate_ptr")]
    NotAssociated,
    #[error("a region holds the mapping with ompx_hold")]
    Held,
}

/// Why a construct's rule stopped.
pub type MapStop = Stop<Box<MapError>>;

impl From<MapError> for MapStop {
    #[cold]
    fn from(error: MapError) -> Self {
        Self::Refuse(Box::new(error))
    }
}
