//! Names that only stock looks up. It finds no device unless every one of them exists.

use sim_core::ffi::Out;
use sim_core::report::strict_violation;

use super::{call, device, memory, stream};
use crate::driver::Handle;
use crate::status::Status;

/// In a real driver these are the interfaces of CUDA 3, some with 32-bit sizes.
macro_rules! unversioned {
    ($($name:ident($($parameter:ident: $type:ty),*) = $current:path;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($parameter: $type),*) -> Status {
            strict_violation(concat!(stringify!($name), " is called without its _v2"));
            $current($($parameter),*)
        }
    )*};
}

unversioned! {
    cuDeviceTotalMem(bytes: Out<u64>, ordinal: i32) = device::cuDeviceTotalMem_v2;
    cuEventDestroy(event: Handle) = stream::cuEventDestroy_v2;
    cuMemAllocHost(address: Out<u64>, size: u64) = memory::cuMemAllocHost_v2;
    cuMemGetInfo(available: Out<u64>, total: Out<u64>) = memory::cuMemGetInfo_v2;
}

macro_rules! unsupported {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            call(stringify!($name), |_| Err(Status::NOT_SUPPORTED))
        }
    )*};
}

unsupported! {
    cuMemAddressFree cuMemAddressReserve cuMemCreate cuMemGetAllocationGranularity cuMemMap cuMemRelease
    cuMemSetAccess cuMemUnmap cuMemAllocAsync cuMemFreeAsync cuMemsetD2D8Async cuMemsetD2D16Async
    cuMemsetD2D32Async cuOccupancyMaxPotentialBlockSize cuStreamAddCallback
}
