//! The ranges that a rule will look at.

use super::plan::{Entered, Reservation};
use crate::abi::{Maps, Pointee};
use crate::support::Span;

pub trait Footprint {
    fn spans(&self) -> impl Iterator<Item = Span>;

    /// An address by which to guess its shard.
    #[inline]
    fn first(&self) -> usize {
        self.spans().next().map_or(0, |span| span.start)
    }
}

impl Footprint for Span {
    #[inline]
    fn spans(&self) -> impl Iterator<Item = Span> {
        [*self].into_iter()
    }
}

impl Footprint for &Maps {
    #[inline]
    fn spans(&self) -> impl Iterator<Item = Span> {
        let pointees = self.attaches.iter().filter_map(|attach| match attach.pointee {
            Pointee::At(address) => Some(Span::at(address)),
            Pointee::Item(_) => None,
        });
        let pointers = self.attaches.iter().map(|attach| attach.pointer);
        self.all_items().map(|item| item.span).chain(pointers).chain(pointees)
    }
}

impl Footprint for &mut [Reservation] {
    fn spans(&self) -> impl Iterator<Item = Span> {
        self.iter().map(|reservation| Span::at(reservation.start))
    }
}

impl Footprint for Entered {
    #[inline]
    fn spans(&self) -> impl Iterator<Item = Span> {
        self.resolved.iter().flatten().map(|resolved| Span::at(resolved.start))
    }
}
