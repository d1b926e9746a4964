//! A GPU's primary context, which the CUDA runtime and the libraries over it use too.

use cudarc::driver::sys::{CUdevice, CUlimit};
use omptarget_gpu::Result;
use omptarget_gpu::settings::settings;
use omptarget_gpu::vendor::{Context, Limits};
use omptarget_plugin::log;

use crate::driver::{Driver, Handle, call, get};

/// It is retained for good, and its flags are left as the program or the driver has them.
pub struct CudaContext {
    pub driver: &'static Driver,
    pub device: CUdevice,
    pub handle: Handle,
    pub limits: Limits,
}

impl CudaContext {
    pub fn new(driver: &'static Driver, device: CUdevice, limits: Limits) -> Result<Self> {
        // SAFETY: the device is the driver's own.
        let handle = unsafe { get!(driver, cuDevicePrimaryCtxRetain(device))? };
        let context = Self { driver, device, handle, limits };
        context.enter()?;
        for (variable, limit, size) in [
            ("LIBOMPTARGET_STACK_SIZE", CUlimit::CU_LIMIT_STACK_SIZE, settings().stack),
            ("LIBOMPTARGET_HEAP_SIZE", CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE, settings().heap),
        ] {
            // SAFETY: the context is current.
            if let Some(Err(fault)) = size.map(|size| unsafe { call!(driver, cuCtxSetLimit(limit, size)) }) {
                log::warning(&format!("ignoring {variable}: {fault}"));
            }
        }
        Ok(context)
    }
}
