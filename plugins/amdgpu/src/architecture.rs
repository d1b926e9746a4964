//! Which GPUs a code object runs on.

use std::ops::RangeInclusive;

use omptarget_gpu::Result;
use omptarget_plugin::Fault;

/// The ELF ABI versions of code objects v4 to v6.
const KNOWN_VERSIONS: RangeInclusive<u8> = 2..=4;
/// Each feature, and where its two bits are in the ELF flags.
const FEATURES: [(&str, u32); 2] = [("sramecc", 10), ("xnack", 8)];

/// By the low byte of the ELF flags, from LLVM's AMDGPU user guide.
#[rustfmt::skip]
const PROCESSORS: &[(u8, &str)] = &[
    (0x28, "801"), (0x29, "802"), (0x2a, "803"), (0x2b, "810"), (0x2c, "900"), (0x2d, "902"), (0x2e, "904"),
    (0x2f, "906"), (0x30, "908"), (0x31, "909"), (0x32, "90c"), (0x33, "1010"), (0x34, "1011"), (0x35, "1012"),
    (0x36, "1030"), (0x37, "1031"), (0x38, "1032"), (0x39, "1033"), (0x3c, "805"), (0x3d, "1035"), (0x3e, "1034"),
    (0x3f, "90a"), (0x40, "940"), (0x41, "1100"), (0x42, "1013"), (0x43, "1150"), (0x44, "1103"), (0x45, "1036"),
    (0x46, "1101"), (0x47, "1102"), (0x48, "1200"), (0x49, "1250"), (0x4a, "1151"), (0x4b, "941"), (0x4c, "942"),
    (0x4e, "1201"), (0x4f, "950"), (0x50, "1310"), (0x51, "9-generic"), (0x52, "10-1-generic"),
    (0x53, "10-3-generic"), (0x54, "11-generic"), (0x55, "1152"), (0x57, "1154"), (0x58, "1153"),
    (0x59, "12-generic"), (0x5a, "1251"), (0x5b, "12-5-generic"), (0x5c, "1172"), (0x5d, "1170"), (0x5e, "1171"),
    (0x5f, "9-4-generic"), (0x62, "11-7-generic"), (0x63, "13-generic"),
];

/// What a GPU runs, such as `gfx90a:sramecc+:xnack-`: its own target first, then generic ones.
pub struct Targets(Vec<String>);

impl Targets {
    /// From the names of an agent's ISAs, which start with a triple.
    pub fn new(isas: impl Iterator<Item = String>) -> Self {
        Self(isas.filter_map(|isa| Some(isa.split_once("--")?.1.into())).collect())
    }

    pub fn own(&self) -> &str {
        self.0.first().map_or("of an unknown kind", String::as_str)
    }

    /// Whether page faults are retried, which lets kernels reach any host memory.
    pub fn has_xnack(&self) -> bool {
        self.own().contains(":xnack+")
    }

    /// Whether one of them is that of a code object with this ELF ABI version and these flags.
    pub fn check(&self, abi_version: u8, flags: u32) -> Result<()> {
        if !KNOWN_VERSIONS.contains(&abi_version) {
            let version = u32::from(abi_version) + 2;
            return Err(Fault::other(format_args!(
                "it is a code object v{version}, and only v4 to v6 are known"
            )));
        }
        let known = PROCESSORS.iter().find(|&&(number, _)| number == flags as u8);
        let processor =
            known.map_or_else(|| format!("processor {:#x}", flags as u8), |(_, name)| format!("gfx{name}"));
        // The two lower values of a feature mean that it does not exist, or that either setting will do.
        let demand = |(name, shift): (&str, u32)| match flags >> shift & 3 {
            2 => Some(format!(":{name}-")),
            3 => Some(format!(":{name}+")),
            _ => None,
        };
        let demands: Vec<_> = FEATURES.into_iter().filter_map(demand).collect();
        let fits = |target: &String| {
            target.split(':').next() == Some(&processor)
                && demands.iter().all(|demand| target.contains(demand))
        };
        if self.0.iter().any(fits) {
            return Ok(());
        }
        Err(Fault::other(format_args!(
            "it is for {processor}{}, and the GPU is {}",
            demands.concat(),
            self.own()
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(targets: &[&str], abi_version: u8, flags: u32) -> String {
        let targets = Targets::new(targets.iter().map(|target| format!("amdgcn-amd-amdhsa--{target}")));
        targets.check(abi_version, flags).map_or_else(|fault| fault.to_string(), |()| "runs".into())
    }

    #[test]
    fn the_processor_and_each_demanded_feature_must_match() {
        let mi250 = ["gfx90a:sramecc+:xnack-"];
        assert_eq!(verdict(&mi250, 2, 0x53f), "runs");
        assert_eq!(verdict(&mi250, 3, 0xe3f), "runs");
        assert_eq!(
            verdict(&mi250, 3, 0x73f),
            "it is for gfx90a:xnack+, and the GPU is gfx90a:sramecc+:xnack-"
        );
        assert_eq!(verdict(&["gfx1100"], 3, 0x54c), "it is for gfx942, and the GPU is gfx1100");
        assert_eq!(verdict(&["gfx1100", "gfx11-generic"], 4, 0x0100_0054), "runs");
        assert!(verdict(&mi250, 1, 0x53f).contains("v3"));
    }
}
