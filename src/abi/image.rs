//! A device image as a compiler hands it over: ELF or bitcode, and bare or wrapped by clang 15 to 17.

use std::ffi::CStr;

use omptarget_plugin::batch::Convention;
use omptarget_plugin::bitcode::{self, Bitcode};
use omptarget_plugin::elf::{self, Elf, Machine};

const WRAPPER_MAGIC: &[u8] = &[0x10, 0xff, 0x10, 0xad];

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("its offload wrapper has version {0}, which is newer than this runtime")]
    WrapperVersion(u32),
    #[error("its offload wrapper is truncated or damaged")]
    WrapperDamaged,
    #[error(transparent)]
    Elf(#[from] elf::Error),
    #[error(transparent)]
    Bitcode(#[from] bitcode::Error),
}

/// What a library's image tells about calls that the calls themselves do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compiler {
    /// Clang 18 says version 2 as 16 and 17 do, but its kernels take a launch environment.
    pub(super) takes_environment_in_version_2: bool,
    /// Clang 23 gives the offsets of strided sections in bytes.
    pub offsets_in_bytes: bool,
}

impl Compiler {
    /// How its kernels take their arguments when the call does not say.
    pub fn convention(self) -> Convention {
        if self.takes_environment_in_version_2 { Convention::EnvironmentFirst } else { Convention::Plain }
    }
}

/// A sound ELF file, or bitcode that a plugin has to compile.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    pub bytes: &'a [u8],
    pub machine: Machine,
    pub is_bitcode: bool,
    pub compiler: Compiler,
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ImageError> {
        let is_wrapped = bytes.starts_with(WRAPPER_MAGIC);
        let bytes = if is_wrapped { unwrap(bytes)? } else { bytes };
        if let Some(Bitcode { release, machine, .. }) = Bitcode::parse(bytes).transpose()? {
            let compiler =
                Compiler { takes_environment_in_version_2: release >= 18, offsets_in_bytes: release >= 23 };
            return Ok(Self { bytes, machine, is_bitcode: true, compiler });
        }
        let elf = Elf::parse(bytes)?;
        // The wrapper shows the linker's release, which is only a guess at the compiler's.
        let releases = elf.section(c".comment").map(|comment| clang_releases(elf.contents(comment)));
        let releases = releases.filter(|releases| !releases.is_empty());
        let takes_environment_in_version_2 = match (elf.machine(), &releases) {
            // A GPU image also names the compilers of the vendor's libraries.
            (Machine::CUDA | Machine::AMDGPU, _) => {
                !is_wrapped || elf.symbols().any(|at| at.name.to_bytes().ends_with(b"_kernel_environment"))
            }
            (_, Some(all)) => all.contains(&18),
            (_, None) => !is_wrapped,
        };
        let compiler = Compiler {
            takes_environment_in_version_2,
            offsets_in_bytes: releases.is_some_and(|all| all.iter().all(|&release| release >= 23)),
        };
        Ok(Self { bytes, machine: elf.machine(), is_bitcode: false, compiler })
    }
}

fn unwrap(wrapper: &[u8]) -> Result<&[u8], ImageError> {
    let word = |offset: usize| Some(usize::from_le_bytes(*wrapper.get(offset..)?.first_chunk()?));
    match word(0).map(|magic_and_version| (magic_and_version >> 32) as u32) {
        None | Some(1 | 2) => {}
        Some(version) => return Err(ImageError::WrapperVersion(version)),
    }
    let image = || {
        let entry = word(16)?;
        let (offset, size) = (word(entry.checked_add(24)?)?, word(entry.checked_add(32)?)?);
        wrapper.get(offset..)?.get(..size)
    };
    image().ok_or(ImageError::WrapperDamaged)
}

fn clang_releases(comment: &[u8]) -> Vec<u32> {
    let release = |line: &[u8]| {
        let (_, version) =
            CStr::from_bytes_with_nul(line).ok()?.to_str().ok()?.split_once("clang version ")?;
        version.split('.').next()?.parse().ok()
    };
    comment.split_inclusive(|&byte| byte == 0).filter_map(release).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(version: u64, image: &[u8]) -> Vec<u8> {
        let words = [0xad10_ff10 | version << 32, 0, 32, 40, 0, 0, 0, 72, image.len() as u64];
        words.iter().flat_map(|word| word.to_le_bytes()).chain(image.iter().copied()).collect()
    }

    fn refusal(bytes: &[u8]) -> String {
        Image::parse(bytes).unwrap_err().to_string()
    }

    #[test]
    fn an_image_is_found_bare_or_wrapped_and_never_when_cut_short() {
        let elf = std::fs::read("/bin/true").unwrap();
        assert_eq!(Image::parse(&elf).unwrap().bytes, elf);
        let wrapper = wrapped(1, &elf);
        assert_eq!(Image::parse(&wrapper).unwrap().bytes, elf);
        for size in (0..200).chain([elf.len() / 2, elf.len() - 1]) {
            assert!(refusal(&elf[..size]).contains("truncated"), "{size}");
            assert!(refusal(&wrapper[..size]).contains("truncated"), "{size}");
        }
    }

    #[test]
    fn what_cannot_be_run_is_named() {
        assert!(refusal(&wrapped(9, b"")).contains("version 9"));
        assert!(refusal(&wrapped(1, b"BC\xc0\xde....")).contains("LLVM bitcode"));
        assert!(refusal(b"// PTX").contains("not an ELF file"));
    }

    #[test]
    fn the_compiler_is_read_from_among_other_comments() {
        assert_eq!(clang_releases(b"GCC: 12.2.0\0Debian clang version 18.1.8 (x)\0Linker: LLD 19\0"), [18]);
    }
}
