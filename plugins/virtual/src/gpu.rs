//! A virtual GPU, before its worker is started.

use std::thread;

use omptarget_gpu::Result;
use omptarget_gpu::driver::Names;
use omptarget_gpu::settings::{settings, variable};
use omptarget_gpu::vendor::Gpu;
use omptarget_plugin::abi::DeviceInfo;
use omptarget_plugin::elf::{Elf, Machine};
use omptarget_plugin::variables::{Count, Level};
use omptarget_plugin::{Fault, Text};
use omptarget_virtual_protocol::{GROUP_MEMORY, Settings};

use crate::context::VirtualContext;
use crate::memory;

const MAX_GPUS: u32 = 8;
/// Unoptimised code takes far more than a GPU's default, whose compiler knows each kernel's need.
const MIN_STACK: usize = 512 << 10;
/// As CUDA's.
const DEFAULT_HEAP: usize = 8 << 20;

pub struct VirtualGpu {
    index: u32,
}

impl Gpu for VirtualGpu {
    type Context = VirtualContext;

    const MACHINE: Machine = Machine::CUDA;
    const DRIVER: Option<Names> = None;

    fn discover() -> Result<Vec<Self>> {
        let count = variable("LIBOMPTARGET_VIRTUAL_GPU", Level).unwrap_or(1);
        Ok((0..count.min(MAX_GPUS)).map(|index| Self { index }).collect())
    }

    fn describe(&self) -> DeviceInfo {
        DeviceInfo {
            name: Text::new("Virtual GPU (sm_90)"),
            uid: Text::new(&format!("virtual-{}", self.index)),
            memory: memory::capacity() as u64,
            group_memory: GROUP_MEMORY.into(),
            ..DeviceInfo::default()
        }
    }

    fn check(&self, _: &Elf) -> Result<()> {
        Err(Fault::other(
            "it is machine code, and the virtual GPU runs bitcode; build with -fopenmp-target-jit",
        ))
    }

    fn open(&'static self) -> Result<VirtualContext> {
        let cores = || thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        VirtualContext::new(
            self.index,
            Settings {
                seed: variable("LIBOMPTARGET_VIRTUAL_GPU_SEED", Count(0..=u32::MAX)).unwrap_or(1),
                cores: variable("LIBOMPTARGET_VIRTUAL_GPU_CORES", Count(1..=1024)).unwrap_or_else(cores),
                patience: variable("LIBOMPTARGET_VIRTUAL_GPU_PATIENCE", Count(0..=u32::MAX)).unwrap_or(20),
                stack_size: settings().stack.unwrap_or(0).max(MIN_STACK),
                heap_size: settings().heap.unwrap_or(DEFAULT_HEAP),
            },
        )
    }
}
