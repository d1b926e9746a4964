//! An NVIDIA GPU, as far as it can be known without a context.

use std::ffi::CStr;

use cudarc::driver::sys::CUdevice;
use cudarc::driver::sys::CUdevice_attribute::{self, *};
use omptarget_gpu::Result;
use omptarget_gpu::driver::Names;
use omptarget_gpu::vendor::{Gpu, Limits};
use omptarget_plugin::Text;
use omptarget_plugin::abi::{DeviceInfo, HOST_MEMORY_REACHABLE};
use omptarget_plugin::elf::{Elf, Machine};

use crate::architecture::Architecture;
use crate::context::CudaContext;
use crate::driver::{Driver, NAMES, call, get};

/// The numbers of NVIDIA and of CUDA in OpenMP's Additional Definitions.
const VENDOR: u32 = 11;
const FOREIGN_RUNTIME: u32 = 1;
/// Up to about here, a copy through pinned memory of ours beats the driver's own staging.
const STAGED_COPY: usize = 256 << 10;
/// A warp that holds a port always makes progress, so the others can wait for one. LLVM takes 4096, or 8 MiB.
const RPC_PORTS: usize = 256;

pub struct CudaGpu {
    driver: &'static Driver,
    device: CUdevice,
    pub architecture: Architecture,
    info: DeviceInfo,
}

fn attribute(driver: &Driver, device: CUdevice, which: CUdevice_attribute) -> Result<u32> {
    // SAFETY: the device is the driver's own.
    unsafe { get!(driver, cuDeviceGetAttribute(which, device)) }.map(|value| value.max(0) as u32)
}

/// As `nvidia-smi` prints it.
fn uid(uuid: [u8; 16]) -> String {
    let digits = format!("{:032x}", u128::from_be_bytes(uuid));
    ["GPU", &digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
}

impl CudaGpu {
    fn new(driver: &'static Driver, ordinal: i32) -> Result<Self> {
        let mut name = [0u8; 256];
        // SAFETY: the ordinal is below the driver's count, and each result has the room that is stated.
        let (device, uuid, memory) = unsafe {
            let device = get!(driver, cuDeviceGet(ordinal))?;
            call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
            // Only the newer function tells the parts of a partitioned (MIG) GPU apart.
            let uuid = get!(driver, cuDeviceGetUuid_v2(device))
                .or_else(|_| get!(driver, cuDeviceGetUuid(device)))?;
            (device, uuid, get!(driver, cuDeviceTotalMem_v2(device))?)
        };
        let ask = |which| attribute(driver, device, which);
        let architecture = Architecture {
            major: ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            minor: ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        };
        // GPUs before Volta have nothing to opt in to, and say 0.
        let group_memory = ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?);
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let info = DeviceInfo {
            name: Text::new(&format!("{name} ({architecture})")),
            uid: Text::new(&uid(uuid)),
            memory: memory as u64,
            group_memory: group_memory.into(),
            capabilities: if ask(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)? != 0 {
                HOST_MEMORY_REACHABLE
            } else {
                0
            },
            vendor: VENDOR,
            foreign_runtime: FOREIGN_RUNTIME,
        };
        Ok(Self { driver, device, architecture, info })
    }

    fn limits(&self) -> Result<Limits> {
        let ask = |which| attribute(self.driver, self.device, which);
        let warp = ask(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?.max(1);
        let resident = u64::from(ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?)
            * u64::from(ask(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?);
        Ok(Limits {
            default_threads: 128,
            default_teams: 3200,
            max_threads: ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            max_teams: ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            warp,
            group_memory: self.info.group_memory as u32,
            // Device code reads the global timer, which counts nanoseconds.
            clock: 1_000_000_000,
            parallelism: resident / u64::from(warp),
            staged_copy: STAGED_COPY,
            heap: 0,
            rpc_ports: RPC_PORTS,
        })
    }
}

impl Gpu for CudaGpu {
    type Context = CudaContext;

    const MACHINE: Machine = Machine::CUDA;
    const DRIVER: Option<Names> = Some(NAMES);

    fn discover() -> Result<Vec<Self>> {
        let driver = Driver::start()?;
        // SAFETY: the driver has started.
        let count = unsafe { get!(driver, cuDeviceGetCount())? };
        (0..count).map(|ordinal| Self::new(driver, ordinal)).collect()
    }

    fn describe(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn check(&self, image: &Elf) -> Result<()> {
        self.architecture.check(image.abi_version(), image.header.e_flags)
    }

    fn open(&'static self) -> Result<CudaContext> {
        let page_tables = CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
        let uses_host_page_tables = attribute(self.driver, self.device, page_tables)? != 0;
        CudaContext::new(self.driver, self.device, self.limits()?, uses_host_page_tables)
    }
}
