//! Everything that the runtime tells the user.

pub mod debug;
mod origin;
pub mod report;

pub use origin::{Origin, OriginCache, Source};

use crate::support::sync::Guard;

/// This module's locks, held across a `fork`.
pub struct Frozen {
    _origins: Guard<'static, origin::Origins>,
    _warnings: Guard<'static, report::Warnings>,
}

pub fn freeze() -> Frozen {
    Frozen { _origins: origin::ORIGINS.lock(), _warnings: report::WARNINGS.lock() }
}
