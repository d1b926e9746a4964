//! A GPU's properties: an H100's, but for the architecture.

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const MAX_PITCH: u32 = i32::MAX as u32;
/// Static and dynamic together, for one block.
pub const SHARED_BYTES: u32 = 48 << 10;
pub const SHARED_BYTES_OPTED_IN: u32 = 227 << 10;

/// A compute capability, such as 90.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architecture(pub u32);

impl Architecture {
    pub fn parse(name: &str) -> Option<Self> {
        name.strip_prefix("sm_")?.parse().ok().map(Self)
    }

    pub fn runs(self, code: Self) -> bool {
        self.0 / 10 == code.0 / 10 && self.0 >= code.0
    }
}

/// The value of a `CUdevice_attribute`.
pub fn attribute(gpu: usize, architecture: Architecture, attribute: u32) -> Option<u32> {
    Some(match attribute {
        1 => MAX_THREADS,
        2..=4 => MAX_BLOCK[attribute as usize - 2],
        5..=7 => MAX_GRID[attribute as usize - 5],
        8 => SHARED_BYTES,
        9 => 65536, // TOTAL_CONSTANT_MEMORY
        10 => 32,   // WARP_SIZE
        11 => MAX_PITCH,
        12 | 82 => 65536,     // MAX_REGISTERS_PER_BLOCK, _MULTIPROCESSOR
        13 => 1_980_000,      // CLOCK_RATE
        14 => 512,            // TEXTURE_ALIGNMENT
        16 => 132,            // MULTIPROCESSOR_COUNT
        33 => gpu as u32 + 1, // PCI_BUS_ID
        36 => 2_619_000,      // MEMORY_CLOCK_RATE
        37 => 5120,           // GLOBAL_MEMORY_BUS_WIDTH
        38 => 50 << 20,       // L2_CACHE_SIZE
        39 => 2048,           // MAX_THREADS_PER_MULTIPROCESSOR
        40 => 3,              // ASYNC_ENGINE_COUNT
        75 => architecture.0 / 10,
        76 => architecture.0 % 10,
        81 => 228 << 10, // MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
        97 => SHARED_BYTES_OPTED_IN,
        106 => 32, // MAX_BLOCKS_PER_MULTIPROCESSOR
        // GPU_OVERLAP, CAN_MAP_HOST_MEMORY, CONCURRENT_KERNELS, ECC_ENABLED, UNIFIED_ADDRESSING,
        // MANAGED_MEMORY, CONCURRENT_MANAGED_ACCESS, COMPUTE_PREEMPTION_ and HOST_REGISTER_SUPPORTED
        15 | 19 | 31 | 32 | 41 | 83 | 89 | 90 | 99 => 1,
        0 | 136.. => return None,
        _ => 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_on_later_minors_of_its_own_major() {
        let runs = |gpu, code| Architecture::parse(gpu).unwrap().runs(Architecture(code));
        assert!(runs("sm_86", 80) && runs("sm_120", 120));
        assert!(!runs("sm_80", 86) && !runs("sm_90", 80));
    }
}
