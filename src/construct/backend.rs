//! Joins the map rules to a real device, for one construct.

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use crate::abi::SourceString;
use crate::device::{Allocator, Capabilities, OpenDevice};
use crate::mapping::Backend;
use crate::observe::{Origin, OriginCache};
use crate::registry;

pub(super) struct OnDevice<'w> {
    device: &'static OpenDevice,
    directive: SourceString,
    origins: &'w mut OriginCache,
}

impl<'w> OnDevice<'w> {
    /// # Safety
    /// It is used only with maps whose host ranges are valid for what their clauses do.
    #[inline]
    pub unsafe fn new(
        device: &'static OpenDevice,
        directive: SourceString,
        origins: &'w mut OriginCache,
    ) -> Self {
        Self { device, directive, origins }
    }
}

impl Backend for OnDevice<'_> {
    type Memory = Allocator<'static>;

    #[inline]
    fn shares_host_memory(&self) -> bool {
        registry::shares_memory() || self.device.device.has(Capabilities::ZERO_COPY)
    }

    #[inline]
    fn copies_at_once(&self) -> bool {
        self.device.device.has(Capabilities::IMMEDIATE_COPIES)
    }

    #[inline]
    fn packs(&self) -> bool {
        self.device.device.has(Capabilities::COSTLY_CALLS)
    }

    #[inline]
    fn memory(&self) -> Self::Memory {
        Allocator::new(&self.device.pool)
    }

    #[inline]
    fn origin(&mut self, item: SourceString) -> Origin {
        self.origins.get(self.directive, item)
    }

    #[inline]
    fn transfer(&mut self, ops: &[Op]) -> Result<(), Box<Fault>> {
        // SAFETY: the host side is the promise made to `new`; the table keeps the device side allocated.
        unsafe { self.device.device.submit(ops) }
    }
}
