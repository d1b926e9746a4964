//! The releases of LLVM whose programs the runtime serves.

use std::ops::RangeInclusive;

pub const RELEASES: RangeInclusive<u32> = 8..=23;
/// The releases that Debian 12 has. The others come from conda-forge.
pub const DEBIAN_RELEASES: [u32; 6] = [13, 14, 15, 16, 19, 22];
pub const FLANG_RELEASES: [u32; 2] = [19, 22];

/// The name by which the programs of a release of clang ask for the runtime.
pub fn soname(release: u32) -> String {
    match release {
        ..15 => "libomptarget.so".into(),
        15..18 => format!("libomptarget.so.{release}"),
        18.. => format!("libomptarget.so.{release}.1"),
    }
}
