//! flang's kernels. Unlike clang's, each has a kernel environment record in the image.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin::batch::Geometry;
use omptarget_plugin::elf::Elf;

use super::league;
use super::loops::Hints;
use super::shape::ExecMode;

/// Marks a handle that points to a [`FlangKernel`] and not to code. No user-space address has this bit set.
const TAG: usize = 1 << 63;

// Offsets in a kernel environment, and the mode bit for generic kernels, whose code one thread runs.
const MODE: usize = 2;
const MAX_THREADS: usize = 8;
const GENERIC_MODE: u8 = 1;

pub struct FlangKernel {
    /// Known once the image is loaded.
    address: AtomicUsize,
    mode: ExecMode,
    /// A constant `thread_limit`, or else flang's default. Zero if it is not a constant.
    max_threads: i32,
}

pub struct FlangKernels {
    by_name: BTreeMap<Vec<u8>, FlangKernel>,
    pub(super) hints: Hints,
}

impl FlangKernels {
    pub(super) fn of(elf: &Elf) -> Self {
        let kernels = elf.dynamic_symbols().filter_map(|environment| {
            let name = environment.name.to_bytes().strip_suffix(b"_kernel_environment")?;
            Some((name.to_vec(), FlangKernel::read(elf.initial_value(&environment.symbol)?)?))
        });
        Self { by_name: kernels.collect(), hints: Hints::of(elf) }
    }

    /// The handle for the symbol at `address`. For anything but a flang kernel, that is the address itself.
    pub fn handle(&self, name: &CStr, address: usize) -> usize {
        let Some(kernel) = self.by_name.get(name.to_bytes()) else { return address };
        kernel.address.store(address, Ordering::Relaxed);
        &raw const *kernel as usize | TAG
    }
}

impl FlangKernel {
    fn read(environment: &[u8]) -> Option<Self> {
        let is_generic = environment.get(MODE)? & GENERIC_MODE != 0;
        Some(Self {
            address: AtomicUsize::new(0),
            mode: if is_generic { ExecMode::Generic } else { ExecMode::Spmd },
            max_threads: i32::from_ne_bytes(*environment.get(MAX_THREADS..)?.first_chunk()?),
        })
    }

    #[inline(always)]
    pub fn is_handle(handle: usize) -> bool {
        handle & TAG != 0
    }

    /// # Safety
    /// [`Self::is_handle`] is true for `handle`, and the kernel's image stays loaded.
    pub unsafe fn from_handle<'a>(handle: usize) -> &'a Self {
        // SAFETY: a tagged handle points to a kernel that lives as long as its image.
        unsafe { &*((handle & !TAG) as *const Self) }
    }

    /// Calls `call` with the address of the code, once for each team.
    pub fn run(&self, geometry: &Geometry, call: impl Fn(usize) + Sync) {
        let address = self.address.load(Ordering::Relaxed);
        league::run(self.mode, self.max_threads, geometry, &|| call(address));
    }
}
