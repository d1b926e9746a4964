//! The table and its rules on a device made of plain vectors: against a naive model, and under threads.

mod device;
#[cfg(feature = "model-check")]
mod interleavings;
#[cfg(not(feature = "model-check"))]
mod leases;
#[cfg(not(feature = "model-check"))]
mod model;
#[cfg(not(feature = "model-check"))]
mod properties;
#[cfg(not(feature = "model-check"))]
mod random;

use crate::abi::{Claim, Maps, Modifiers, SourceString};
use crate::support::Span;

fn claim(start: usize, size: usize, modifiers: Modifiers) -> Claim {
    Claim {
        span: Span { start, end: start + size },
        base: start,
        name: SourceString::NONE,
        modifiers,
        is_mapped: true,
        argument: None,
    }
}

fn maps_of(claims: &[Claim]) -> Maps {
    let mut maps = Maps::default();
    maps.claims.extend(claims);
    maps
}
