//! The kinds of mistakes and of advice that the checker reports.

use crate::advice::Advice;
use crate::findings::Severity;

/// The kinds before `DroppedWrites` are errors. The others are advice, which is printed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    UnmappedAccess,
    OutOfSection,
    NullSection,
    UseAfterUnmap,
    FreedWhileMapped,
    UninitializedDeviceRead,
    StaleDeviceRead,
    StaleHostRead,
    LostHostWrite,
    Race,
    StackOverflow,
    DroppedWrites,
    UnusedTransfer,
    Waste(Advice),
    LeakedMapping,
}

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        use Kind::*;
        let memory =
            [UnmappedAccess, OutOfSection, NullSection, UseAfterUnmap, FreedWhileMapped, StackOverflow];
        let values = [UninitializedDeviceRead, StaleDeviceRead, StaleHostRead, LostHostWrite, Race];
        let advice = [DroppedWrites, UnusedTransfer, LeakedMapping];
        memory.into_iter().chain(values).chain(advice).chain(Advice::ALL.map(Waste))
    }

    pub fn is_error(self) -> bool {
        self < Self::DroppedWrites
    }

    pub fn severity(self) -> Severity {
        if self.is_error() { Severity::Error } else { Severity::Advice }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::UnmappedAccess => "unmapped-access",
            Self::OutOfSection => "out-of-section",
            Self::NullSection => "null-section",
            Self::UseAfterUnmap => "use-after-unmap",
            Self::FreedWhileMapped => "freed-while-mapped",
            Self::UninitializedDeviceRead => "uninitialized-device-read",
            Self::StaleDeviceRead => "stale-device-read",
            Self::StaleHostRead => "stale-host-read",
            Self::LostHostWrite => "lost-host-write",
            Self::Race => "race",
            Self::StackOverflow => "stack-overflow",
            Self::DroppedWrites => "dropped-writes",
            Self::UnusedTransfer => "unused-transfer",
            Self::Waste(advice) => advice.name(),
            Self::LeakedMapping => "leaked-mapping",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::UnmappedAccess => "A kernel uses host memory, or the host uses device memory",
            Self::OutOfSection => "An access or a copy is outside what was mapped or allocated",
            Self::NullSection => "A section of a null pointer is copied",
            Self::UseAfterUnmap => "Device memory is used after it was unmapped or freed",
            Self::FreedWhileMapped => "The host frees memory that is still mapped",
            Self::UninitializedDeviceRead => "Device memory is read that was never written",
            Self::StaleDeviceRead => "A kernel reads data that the host has changed since the last copy",
            Self::StaleHostRead => "The host reads data that the device has changed since the last copy",
            Self::LostHostWrite => "A copy from the device overwrites what the host has written",
            Self::Race => "Nothing orders two accesses, of which at least one is a write",
            Self::StackOverflow => "A kernel overflows its stack",
            Self::DroppedWrites => "A kernel changes data that is not copied back",
            Self::UnusedTransfer => "Data is copied to the device, and no kernel uses it",
            Self::Waste(Advice::DuplicateTransfer) => "The destination of a copy already has its bytes",
            Self::Waste(Advice::RoundTrip) => "Data goes back where it came from, unchanged",
            Self::Waste(Advice::RepeatedAllocation) => "The same device memory is allocated again and again",
            Self::Waste(Advice::FrequentSmallCopies) => "A directive makes many small copies",
            Self::LeakedMapping => "Data is still mapped when the program exits",
        }
    }
}
