//! Which GPUs a cubin runs on.

use std::fmt;

use omptarget_gpu::Result;
use omptarget_plugin::Fault;
use omptarget_plugin::cubin::Target;

/// A compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architecture {
    pub major: u32,
    pub minor: u32,
}

impl Architecture {
    /// Whether it runs a cubin with this ELF ABI version and these flags.
    pub fn check(self, abi_version: u8, flags: u32) -> Result<()> {
        let target = Target::of(abi_version, flags).ok_or_else(|| {
            Fault::other(format_args!("its ELF ABI version, {abi_version}, is newer than this runtime"))
        })?;
        let image = Self { major: target.number / 10, minor: target.number % 10 };
        if image == self || (image.major == self.major && image.minor < self.minor && !target.is_specific) {
            return Ok(());
        }
        Err(Fault::other(format_args!("it is for {target}, and the GPU is {self}")))
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(sm: u32, abi_version: u8, flags: u32) -> String {
        let checked = Architecture { major: sm / 10, minor: sm % 10 }.check(abi_version, flags);
        checked.map_or_else(|fault| fault.to_string(), |()| "runs".into())
    }

    #[test]
    fn both_layouts_of_the_flags_are_read() {
        assert_eq!(verdict(90, 7, 0x005a_055a), "runs");
        assert_eq!(verdict(90, 8, 0x0600_5a04), "runs");
        assert_eq!(verdict(86, 8, 0x0600_5004), "runs");
        assert_eq!(verdict(90, 8, 0x0600_7802), "it is for sm_120, and the GPU is sm_90");
        assert_eq!(verdict(80, 7, 0x0056_0556), "it is for sm_86, and the GPU is sm_80");
        assert_eq!(verdict(91, 7, 0x005a_0d5a), "it is for sm_90a, and the GPU is sm_91");
        assert_eq!(verdict(103, 8, 0x0600_640a), "it is for sm_100a, and the GPU is sm_103");
        assert!(verdict(90, 9, 0x0600_5a04).contains("newer"));
    }
}
