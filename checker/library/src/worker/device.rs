//! Which kind of device the worker is.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_plugin::variables::{self, Switch};

static HAS_GPU_BITCODE: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    VirtualGpu,
}

pub fn note_gpu_bitcode() {
    HAS_GPU_BITCODE.store(true, Ordering::Release);
}

impl DeviceKind {
    /// The first call decides.
    pub fn chosen() -> Self {
        static CHOICE: OnceLock<DeviceKind> = OnceLock::new();
        // The runtime warns of a bad value.
        let is_asked_for = || variables::read("LIBOMPTARGET_VIRTUAL_GPU", &Switch, |_| {});
        let is_gpu = || is_asked_for().unwrap_or(HAS_GPU_BITCODE.load(Ordering::Acquire));
        *CHOICE.get_or_init(|| if is_gpu() { Self::VirtualGpu } else { Self::Cpu })
    }

    /// From the folder of the plugins.
    pub(super) fn plugin(self) -> &'static str {
        match self {
            Self::Cpu => "libomptarget.rtl.x86_64.so",
            Self::VirtualGpu => "virtual/libomptarget.rtl.virtual.so",
        }
    }
}
