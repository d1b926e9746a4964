//! Why a construct's maps cannot be carried out.

use omptarget_plugin::Fault;

use super::entry::{Entry, Fixed, Storage};
use super::stop::Stop;
use crate::abi::Claim;
use crate::observe::Origin;
use crate::support::Span;

/// An entry, for messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub host: Span,
    pub fixed: Option<Fixed>,
    pub origin: Origin,
}

impl Entry {
    pub fn summary(&self) -> Summary {
        let fixed = if let Storage::Fixed(fixed) = self.storage { Some(fixed) } else { None };
        Summary { host: self.host, fixed, origin: self.origin }
    }
}

#[derive(Debug)]
pub enum MapError {
    /// The claim is partly inside an earlier mapping.
    Conflict {
        claim: Claim,
        earlier: Summary,
    },
    /// The claim has the `present` modifier, and none or only this part of it is mapped.
    NotPresent {
        claim: Claim,
        part: Option<Summary>,
    },
    Allocation {
        host: Span,
        origin: Origin,
        fault: Box<Fault>,
    },
    Transfer(Box<Fault>),
}

/// A copy that reached beyond its mapping. What was mapped has been copied.
#[derive(Clone, Copy, Debug)]
pub struct Overrun {
    pub claim: Claim,
    pub mapped: Summary,
}

#[derive(Debug, thiserror::Error)]
pub enum AssociationError {
    #[error("the host memory is already mapped, at {}", .0.host)]
    Taken(Summary),
    #[error("the pointer was not associated by omp_target_associate_ptr")]
    NotAssociated,
    #[error("a region holds the mapping with ompx_hold")]
    Held,
}

/// Why a construct's rule stopped.
pub(super) type MapStop = Stop<Box<MapError>>;

impl From<MapError> for MapStop {
    #[cold]
    fn from(error: MapError) -> Self {
        Self::Refuse(Box::new(error))
    }
}
