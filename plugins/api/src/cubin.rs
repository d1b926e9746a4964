//! What an NVIDIA image's ELF header says that it was built for.

use std::fmt;

/// From this ELF ABI version on, which CUDA 13 writes, the architecture is in the second byte of the flags.
const NEW_LAYOUT: u8 = 8;
const OLD_SPECIFIC: u32 = 0x800;
/// Not every ptxas sets it. The driver then has to refuse the image.
const NEW_SPECIFIC: u32 = 0x8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// 90 for `sm_90`.
    pub number: u32,
    /// `sm_90a` and the like, which use what only that very architecture has.
    pub is_specific: bool,
}

impl Target {
    /// `None` for an ELF ABI version that is newer than any known.
    pub fn of(abi_version: u8, flags: u32) -> Option<Self> {
        match abi_version {
            ..NEW_LAYOUT => Some(Self { number: flags & 0xff, is_specific: flags & OLD_SPECIFIC != 0 }),
            NEW_LAYOUT => Some(Self { number: flags >> 8 & 0xff, is_specific: flags & NEW_SPECIFIC != 0 }),
            _ => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number, if self.is_specific { "a" } else { "" })
    }
}
