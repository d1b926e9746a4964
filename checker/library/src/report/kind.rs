//! The kinds of mistakes and of advice.

use omptarget_reports::advice::Advice;
use omptarget_reports::findings::Severity;

/// The kinds before `DroppedWrites` are errors. The others are advice, which is printed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    UnmappedAccess,
    OutOfSection,
    UseAfterUnmap,
    UninitializedDeviceRead,
    StaleDeviceRead,
    StaleHostRead,
    DroppedWrites,
    Waste(Advice),
    LeakedMapping,
}

impl Kind {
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
            Self::UseAfterUnmap => "use-after-unmap",
            Self::UninitializedDeviceRead => "uninitialized-device-read",
            Self::StaleDeviceRead => "stale-device-read",
            Self::StaleHostRead => "stale-host-read",
            Self::DroppedWrites => "dropped-writes",
            Self::Waste(advice) => advice.name(),
            Self::LeakedMapping => "leaked-mapping",
        }
    }
}
