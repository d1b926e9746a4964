//! A kernel of a loaded image. Its handle points to this record.

use std::sync::OnceLock;

use omptarget_plugin::batch::Launch;
use omptarget_plugin::elf::{Elf, NamedSymbol};

use crate::fortran_output::Flush;

// Offsets in a kernel environment, and the mode bit for generic kernels.
const MODE: usize = 2;
const MAX_THREADS: usize = 8;
const GENERIC_MODE: u8 = 1;

pub struct Kernel {
    pub address: usize,
    pub flang: Option<FlangEnvironment>,
    pub flush: Option<Flush>,
    pub may_create_tasks: bool,
    /// How the message about a fault starts.
    pub label: OnceLock<String>,
}

impl Kernel {
    /// # Safety
    /// The kernel's image stays loaded. So it is for `from_handle`.
    #[inline(always)]
    pub unsafe fn of(launch: &Launch) -> &Self {
        // SAFETY: the caller's promise.
        unsafe { Self::from_handle(launch.kernel) }
    }

    #[inline(always)]
    pub unsafe fn from_handle<'a>(handle: usize) -> &'a Self {
        // SAFETY: a handle points to a record that lives as long as its image.
        unsafe { &*(handle as *const Self) }
    }

    pub fn handle(&self) -> usize {
        &raw const *self as usize
    }
}

/// How a team uses its threads.
#[derive(Clone, Copy, Debug)]
pub enum ExecMode {
    /// One thread runs the team's code, and might never start a parallel region.
    Generic,
    /// All of it is one parallel region, as in `teams distribute parallel do`.
    Spmd,
}

/// What flang records in the image about each kernel. clang does so only for GPUs.
#[derive(Clone, Copy)]
pub struct FlangEnvironment {
    pub mode: ExecMode,
    /// A constant `thread_limit`, or else flang's default. Zero if it is not a constant.
    pub max_threads: i32,
}

impl FlangEnvironment {
    /// With the name of its kernel, if `symbol` is one.
    pub fn read<'a>(elf: &Elf, symbol: &NamedSymbol<'a>) -> Option<(&'a [u8], Self)> {
        let kernel = symbol.name.to_bytes().strip_suffix(b"_kernel_environment")?;
        let bytes = elf.initial_value(&symbol.symbol)?;
        let mode = if bytes.get(MODE)? & GENERIC_MODE != 0 { ExecMode::Generic } else { ExecMode::Spmd };
        Some((
            kernel,
            Self { mode, max_threads: i32::from_ne_bytes(*bytes.get(MAX_THREADS..)?.first_chunk()?) },
        ))
    }
}
