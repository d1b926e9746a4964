//! A GPU's primary context, which the CUDA runtime and the libraries over it use too.

use std::cell::Cell;

use cudarc::driver::sys::{CUdevice, CUlimit, CUresult};
use omptarget_gpu::Result;
use omptarget_gpu::settings::settings;
use omptarget_gpu::vendor::{Context, Limits};
use omptarget_plugin::{Fault, FaultKind, log};

use crate::driver::{Driver, Handle, Status, call, get};

/// With this handle, `cuCtxGetId` gives the ID of the calling thread's context.
const CURRENT: Handle = Handle(0);

thread_local! {
    /// Asking for the current context of a thread that has none is an error, which `compute-sanitizer` reports.
    static HAS_HAD_CONTEXT: Cell<bool> = const { Cell::new(false) };
}

/// It is retained for good, and its flags are left as the program or the driver has them.
pub struct CudaContext {
    pub driver: &'static Driver,
    pub device: CUdevice,
    pub handle: Handle,
    /// `cudaDeviceReset` destroys all that is in the context. The handle stays, but this ID changes.
    /// `None` before CUDA 12.
    id: Option<u64>,
    /// The GPU reaches all host memory through the CPU's page tables, as on Grace Hopper.
    pub uses_host_page_tables: bool,
    pub limits: Limits,
}

fn id_of(driver: &Driver, context: Handle) -> std::result::Result<u64, Status> {
    let mut id = 0;
    // SAFETY: a primary context's handle is never freed, and the result can be written.
    let status = unsafe { (driver.cuCtxGetId)(context, &mut id) };
    if status == CUresult::CUDA_SUCCESS as Status { Ok(id) } else { Err(status) }
}

impl CudaContext {
    pub fn new(
        driver: &'static Driver,
        device: CUdevice,
        limits: Limits,
        uses_host_page_tables: bool,
    ) -> Result<Self> {
        // SAFETY: the device is the driver's own.
        let handle = unsafe { get!(driver, cuDevicePrimaryCtxRetain(device))? };
        let id = id_of(driver, handle).ok();
        let context = Self { driver, device, handle, id, uses_host_page_tables, limits };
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

    /// Whether it is known to be the calling thread's context, and not to have been reset. One driver call shows both.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.id.is_some_and(|id| HAS_HAD_CONTEXT.get() && id_of(self.driver, CURRENT) == Ok(id))
    }

    pub fn make_current(&self) -> Result<()> {
        self.check_not_reset()?;
        HAS_HAD_CONTEXT.set(true);
        // SAFETY: the context is retained.
        unsafe { call!(self.driver, cuCtxSetCurrent(self.handle)) }
    }

    pub fn check_not_reset(&self) -> Result<()> {
        const DESTROYED: Status = CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED as Status;
        let has_changed =
            |id| id_of(self.driver, self.handle).map_or_else(|status| status == DESTROYED, |now| now != id);
        if self.id.is_some_and(has_changed) {
            let text = "the program has reset the GPU, for example by cudaDeviceReset, which destroys its \
                        OpenMP data and kernels; reset it only before the first construct or after \
                        the last";
            return Err(Fault::new(FaultKind::UNAVAILABLE, text));
        }
        Ok(())
    }
}
