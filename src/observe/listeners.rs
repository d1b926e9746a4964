//! Who is listening. With nobody, a construct pays one branch.

use std::sync::atomic::{AtomicU32, Ordering};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Listeners: u32 {
        const DEBUG = 1;
        const INFO = 1 << 1;
        const SUMMARY = 1 << 2;
        const PROFILE = 1 << 3;
        const OMPT = 1 << 4;
        const CHECK = 1 << 5;
        const ADVICE = 1 << 6;

        /// Those that get each event as it happens, and so must not be called under a lock.
        const WITH_CALLBACKS = Self::DEBUG.bits() | Self::INFO.bits() | Self::OMPT.bits() | Self::CHECK.bits();
        const WITH_TIMES = Self::PROFILE.bits() | Self::OMPT.bits();
        /// Those for which each thread counts in rows.
        const WITH_ROWS = Self::SUMMARY.bits() | Self::PROFILE.bits() | Self::ADVICE.bits();
    }
}

static CURRENT: AtomicU32 = AtomicU32::new(0);

#[inline]
pub fn is_on() -> bool {
    CURRENT.load(Ordering::Relaxed) != 0
}

impl Listeners {
    #[inline]
    pub fn current() -> Self {
        Self::from_bits_retain(CURRENT.load(Ordering::Acquire))
    }

    pub(super) fn switch(self, is_on: bool) {
        if is_on {
            CURRENT.fetch_or(self.bits(), Ordering::AcqRel);
        } else {
            CURRENT.fetch_and(!self.bits(), Ordering::AcqRel);
        }
    }
}
