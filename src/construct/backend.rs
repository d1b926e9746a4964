//! Joins the map rules to a real device, for one construct.

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use crate::abi::SourceString;
use crate::device::{Allocator, Capabilities, Device, OpenDevice};
use crate::mapping::{Backend, Hearing};
use crate::observe::event::Change;
use crate::observe::{Origin, OriginCache};
use crate::registry;

/// Whoever hears what the rules do, and so makes their copies.
pub(super) trait Listener {
    #[inline(always)]
    fn hearing(&self) -> Hearing {
        Hearing::Nothing
    }

    /// As `Backend::note`.
    fn note(&mut self, _: Change) {}

    /// Whether it may be called under a lock.
    #[inline(always)]
    fn is_brief(&self) -> bool {
        true
    }

    /// `origin` gives that of a list item.
    ///
    /// # Safety
    /// Every address in `ops` is valid for what the operation does with it.
    #[inline(always)]
    unsafe fn submit(
        &mut self,
        device: &Device,
        ops: &[Op],
        _origin: impl FnMut(SourceString) -> Origin,
    ) -> Result<(), Box<Fault>> {
        // SAFETY: the caller's promise.
        unsafe { device.submit(ops) }
    }
}

pub(super) struct Nobody;

impl Listener for Nobody {}

pub(super) struct OnDevice<'w, L = Nobody> {
    device: &'static OpenDevice,
    directive: SourceString,
    origins: &'w mut OriginCache,
    pub listener: L,
}

impl<'w, L> OnDevice<'w, L> {
    /// # Safety
    /// It is used only with maps whose host ranges are valid for what their clauses do.
    #[inline]
    pub unsafe fn new(
        device: &'static OpenDevice,
        directive: SourceString,
        origins: &'w mut OriginCache,
        listener: L,
    ) -> Self {
        Self { device, directive, origins, listener }
    }
}

impl<L: Listener> Backend for OnDevice<'_, L> {
    type Memory = Allocator<'static>;

    #[inline]
    fn shares_host_memory(&self) -> bool {
        registry::shares_memory() || self.device.device.has(Capabilities::ZERO_COPY)
    }

    #[inline]
    fn copies_at_once(&self) -> bool {
        self.device.device.has(Capabilities::IMMEDIATE_COPIES) && self.listener.is_brief()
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

    #[inline(always)]
    fn hearing(&self) -> Hearing {
        self.listener.hearing()
    }

    #[inline(always)]
    fn note(&mut self, change: Change) {
        self.listener.note(change);
    }

    #[inline]
    fn transfer(&mut self, ops: &[Op]) -> Result<(), Box<Fault>> {
        // SAFETY: the host side is the promise made to `new`; the table keeps the device side allocated.
        unsafe {
            self.listener.submit(self.device.device, ops, |item| self.origins.get(self.directive, item))
        }
    }
}
