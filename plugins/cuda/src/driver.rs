//! The driver's functions, each under the one name that has the signature below.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;

use cudarc::driver::sys::*;
use omptarget_gpu::Result;
use omptarget_gpu::driver::{self, Names};
use omptarget_plugin::{Fault, FaultKind};

/// A `CUresult`, which as a Rust enum could not hold the codes of a newer driver.
pub type Status = u32;

pub const NAMES: Names = Names { probe: "cuInit", files: ["libcuda.so.1", "libcuda.so"] };

/// What stands in for a function that the driver lacks gives this.
const MISSING: Status = Status::MAX;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[expect(non_snake_case, reason = "the driver's own names")]
        pub struct Driver {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Driver {
            fn load() -> Result<Self> {
                let library = driver::find(&NAMES)?;
                Ok(Self {$($name: {
                    // An interposed driver may have only what its users need.
                    extern "C" fn missing($(_: $parameter),*) -> Status {
                        MISSING
                    }
                    // SAFETY: the driver's function of this name has this type, and is never unloaded.
                    unsafe { library.get(stringify!($name).as_bytes()) }.map_or(missing as _, |found| *found)
                },)*})
            }
        }
    };
}

// All are in CUDA 11.0, except `cuDeviceGetUuid_v2` and `cuCtxGetId`.
functions! {
    cuInit(c_uint);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetUuid(*mut [u8; 16], CUdevice);
    cuDeviceGetUuid_v2(*mut [u8; 16], CUdevice);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDeviceCanAccessPeer(*mut c_int, CUdevice, CUdevice);
    cuDevicePrimaryCtxRetain(*mut Handle, CUdevice);
    cuCtxSetCurrent(Handle);
    cuCtxGetId(Handle, *mut u64);
    cuCtxSetLimit(CUlimit, usize);
    cuCtxEnablePeerAccess(Handle, c_uint);
    cuModuleLoadDataEx(*mut Handle, *const u8, c_uint, *mut CUjit_option, *mut *mut c_void);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut usize, *mut usize, Handle, *const c_char);
    cuFuncGetAttribute(*mut c_int, CUfunction_attribute, Handle);
    cuFuncSetAttribute(Handle, CUfunction_attribute, c_int);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const usize, *const usize);
    cuMemAlloc_v2(*mut usize, usize);
    cuMemAllocManaged(*mut usize, usize, c_uint);
    cuMemAllocHost_v2(*mut usize, usize);
    cuMemFree_v2(usize);
    cuMemFreeHost(usize);
    cuMemHostRegister_v2(usize, usize, c_uint);
    cuMemHostUnregister(usize);
    cuMemHostGetDevicePointer_v2(*mut usize, usize, c_uint);
    cuPointerGetAttributes(c_uint, *const CUpointer_attribute, *const *mut c_void, usize);
    cuMemcpyHtoDAsync_v2(usize, usize, usize, Handle);
    cuMemcpyDtoHAsync_v2(usize, usize, usize, Handle);
    cuMemcpyDtoDAsync_v2(usize, usize, usize, Handle);
    cuMemcpyPeerAsync(usize, Handle, usize, Handle, usize, Handle);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, Handle);
    cuMemcpy3DAsync_v2(*const CUDA_MEMCPY3D, Handle);
    cuMemsetD8Async(usize, u8, usize, Handle);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamSynchronize(Handle);
    cuStreamQuery(Handle);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);
}

/// A context, module, function, stream or event. Any thread may use one, which a pointer would not say.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handle(pub usize);

/// Calls a driver function, and turns its status into a result. The caller vouches for the arguments.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $driver.check(stringify!($name), ($driver.$name)($($argument),*))
    };
}

/// As `call!`, for a function whose first parameter takes its result.
macro_rules! get {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {{
        let mut result = Default::default();
        $crate::driver::call!($driver, $name(&mut result, $($argument),*)).map(|()| result)
    }};
}

pub(crate) use {call, get};

impl Driver {
    pub fn start() -> Result<&'static Self> {
        let driver = Self::load()?;
        // SAFETY: it may be called more than once, and takes no flags.
        unsafe { call!(driver, cuInit(0))? };
        Ok(Box::leak(Box::new(driver)))
    }

    #[inline]
    pub fn check(&self, function: &str, status: Status) -> Result<()> {
        if status == CUresult::CUDA_SUCCESS as Status { Ok(()) } else { Err(self.fault(function, status)) }
    }

    #[cold]
    fn fault(&self, function: &str, status: Status) -> Box<Fault> {
        const OUT_OF_MEMORY: Status = CUresult::CUDA_ERROR_OUT_OF_MEMORY as Status;
        const NOT_FOUND: Status = CUresult::CUDA_ERROR_NOT_FOUND as Status;
        const DEINITIALIZED: Status = CUresult::CUDA_ERROR_DEINITIALIZED as Status;
        let kind = match status {
            OUT_OF_MEMORY => FaultKind::OUT_OF_MEMORY,
            NOT_FOUND => FaultKind::NOT_FOUND,
            DEINITIALIZED => {
                let text = "the CUDA driver has shut down, because the process is exiting (CUDA_ERROR_DEINITIALIZED)";
                return Fault::new(FaultKind::UNAVAILABLE, text);
            }
            MISSING => return Fault::other(format_args!("the driver lacks {function}")),
            _ => FaultKind::OTHER,
        };
        let words = |ask: unsafe extern "C" fn(Status, *mut *const c_char) -> Status| {
            let mut text = ptr::null();
            // SAFETY: it gives a static C string, or null for a code that it does not know.
            unsafe {
                ask(status, &mut text);
                if text.is_null() { "unknown".into() } else { CStr::from_ptr(text).to_string_lossy() }
            }
        };
        let (name, meaning) = (words(self.cuGetErrorName), words(self.cuGetErrorString));
        Fault::new(kind, format_args!("{function} gave {name} ({status}): {meaning}"))
    }
}
