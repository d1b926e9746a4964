//! The structures through which the host talks to the OpenMP runtime that is linked into an image.

use std::ffi::CStr;

use omptarget_plugin::Fault;
use omptarget_plugin::batch::{GroupFallback, Mode};

use crate::Result;

/// From the byte that an image has for it.
fn mode(byte: u8) -> Result<Mode> {
    Ok(match byte {
        0 => Mode::Bare,
        1 => Mode::Generic,
        2 => Mode::Spmd,
        3 => Mode::GenericAsSpmd,
        6 => Mode::NoLoop,
        _ => {
            return Err(Fault::other(format_args!(
                "it has the unknown execution mode {byte}; with AMD's compilers, build with \
                 -fno-openmp-target-big-jump-loop -fno-openmp-target-no-loop -fno-openmp-target-xteam-reduction"
            )));
        }
    })
}

/// What the compiler says about a kernel. 0 means unset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelEnvironment {
    pub mode: Mode,
    pub min_threads: u32,
    pub max_threads: u32,
    /// Bytes that a team contributes to a reduction.
    pub reduction_size: u32,
    /// For how many teams there must be room. `None` for all that are launched, as from clang 23 on.
    pub reduction_length: Option<u32>,
}

impl KernelEnvironment {
    /// From the variables `NAME_kernel_environment` and `NAME_exec_mode`. Up to clang 17 there is only the
    /// second, and a bare kernel may have neither.
    pub fn read(environment: Option<&[u8]>, exec_mode: Option<&[u8]>) -> Result<Self> {
        let stated = mode(exec_mode.and_then(<[u8]>::first).copied().unwrap_or(0))?;
        let Some(environment) = environment else { return Ok(Self { mode: stated, ..Self::default() }) };
        let parsed = Self::parse(environment)?;
        // LLVM's optimiser updates only the environment. AMD's compilers put their own modes only in the other.
        Ok(if stated == Mode::NoLoop { Self { mode: stated, ..parsed } } else { parsed })
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let field = |offset: usize| i32::from_le_bytes(bytes.as_chunks().0[offset / 4]).max(0) as u32;
        let reduction_length = match bytes.len() {
            48 => Some(field(24)),
            40 => None,
            size => {
                return Err(Fault::other(format_args!(
                    "its environment of {size} bytes is newer than this runtime"
                )));
            }
        };
        Ok(Self {
            mode: mode(bytes[2])?,
            min_threads: field(4),
            max_threads: field(8),
            reduction_size: field(20),
            reduction_length,
        })
    }

    pub fn reduction_bytes(&self, teams: usize) -> usize {
        (self.reduction_size as usize)
            .saturating_mul(self.reduction_length.map_or(teams, |length| length as usize))
    }
}

/// Its name from clang 16 on, and before.
pub const DEVICE_ENVIRONMENT: [&CStr; 2] = [c"__omp_rtl_device_environment", c"omptarget_device_environment"];

/// Written once for each image. Older images have a prefix of it.
#[repr(C)]
pub struct DeviceEnvironment {
    pub debug_bits: u32,
    pub device_count: u32,
    pub device_number: u32,
    pub group_memory: u32,
    pub clock: u64,
    pub indirect_calls: usize,
    pub indirect_call_count: usize,
    pub parallelism: u64,
}

/// What one launch is given, in device memory. Its counters start at zero.
pub struct LaunchEnvironment {
    pub reduction_buffer: usize,
    pub group_memory: u32,
    /// How the dynamic group memory is supplied, if not in the usual way, and from where.
    pub fallback: Option<(GroupFallback, usize)>,
}

impl LaunchEnvironment {
    /// The layout of clang 18 to 22.
    pub fn leading(&self) -> [usize; 2] {
        [0, self.reduction_buffer]
    }

    /// The layout from clang 23 on.
    pub fn trailing(&self) -> [usize; 4] {
        let (kind, memory) = self.fallback.map_or((0, 0), |(kind, memory)| (kind as usize, memory));
        [self.reduction_buffer, memory, (self.group_memory as usize) << 32, kind]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(size: usize) -> Vec<u8> {
        let fields = [2 << 16, 1, 256, -1, -1, 8, 1024].map(i32::to_le_bytes);
        fields.into_iter().flatten().chain([0xff; 32]).take(size).collect()
    }

    #[test]
    fn the_size_of_a_kernel_environment_decides_the_length_of_its_reduction_buffer() {
        let (old, new) =
            (KernelEnvironment::parse(&bytes(48)).unwrap(), KernelEnvironment::parse(&bytes(40)).unwrap());
        assert_eq!((old.mode, old.min_threads, old.max_threads), (Mode::Spmd, 1, 256));
        assert_eq!((old.reduction_bytes(7), new.reduction_bytes(7)), (8 * 1024, 8 * 7));
        assert!(KernelEnvironment::parse(&bytes(56)).is_err());
    }

    #[test]
    fn the_environment_gives_the_mode_unless_the_other_variable_has_a_special_one() {
        let mode = |byte| KernelEnvironment::read(Some(&bytes(48)), Some(&[byte])).map(|read| read.mode).ok();
        assert_eq!([1, 6, 7, 8].map(mode), [Some(Mode::Spmd), Some(Mode::NoLoop), None, None]);
    }

    #[test]
    fn the_trailing_launch_environment_has_each_field_at_its_offset() {
        let fallback = Some((GroupFallback::DeviceMemory, 0x2000));
        let words = LaunchEnvironment { reduction_buffer: 0x1000, group_memory: 77, fallback }.trailing();
        let bytes = words.map(usize::to_le_bytes).concat();
        assert_eq!(
            (bytes[1], bytes[9], &bytes[16..20], bytes[20], bytes[24]),
            (0x10, 0x20, &[0; 4][..], 77, 2)
        );
    }
}
