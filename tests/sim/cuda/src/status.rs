//! `CUresult`.

use std::ffi::CStr;

use sim_core::ffi::Null;
use sim_core::twin::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

pub type Result<T = ()> = std::result::Result<T, Status>;

macro_rules! statuses {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        // Some are only ever injected.
        #[allow(dead_code)]
        impl Status {
            $(pub const $name: Self = Self($code);)*
        }

        const ERRORS: &[(u32, &str, &CStr)] = &[$(($code, concat!("CUDA_ERROR_", stringify!($name), "\0"), $text)),*];
    };
}

statuses! {
    INVALID_VALUE = 1, c"invalid argument";
    OUT_OF_MEMORY = 2, c"out of memory";
    NOT_INITIALIZED = 3, c"initialization error";
    DEINITIALIZED = 4, c"driver shutting down";
    STUB_LIBRARY = 34, c"CUDA driver is a stub library";
    DEVICE_UNAVAILABLE = 46, c"CUDA-capable device(s) is/are busy or unavailable";
    NO_DEVICE = 100, c"no CUDA-capable device is detected";
    INVALID_DEVICE = 101, c"invalid device ordinal";
    INVALID_IMAGE = 200, c"device kernel image is invalid";
    INVALID_CONTEXT = 201, c"invalid device context";
    NO_BINARY_FOR_GPU = 209, c"no kernel image is available for execution on the device";
    UNSUPPORTED_LIMIT = 215, c"limit is not supported on this architecture";
    INVALID_HANDLE = 400, c"invalid resource handle";
    NOT_FOUND = 500, c"named symbol not found";
    NOT_READY = 600, c"device not ready";
    ILLEGAL_ADDRESS = 700, c"an illegal memory access was encountered";
    LAUNCH_OUT_OF_RESOURCES = 701, c"too many resources requested for launch";
    PEER_ACCESS_ALREADY_ENABLED = 704, c"peer access is already enabled";
    CONTEXT_IS_DESTROYED = 709, c"context is destroyed";
    ASSERT = 710, c"device-side assert triggered";
    HOST_MEMORY_ALREADY_REGISTERED = 712, c"part or all of the requested memory range is already mapped";
    HOST_MEMORY_NOT_REGISTERED = 713, c"pointer does not correspond to a registered memory region";
    LAUNCH_FAILED = 719, c"unspecified launch failure";
    NOT_SUPPORTED = 801, c"operation not supported";
    UNKNOWN = 999, c"unknown error";
}

impl Status {
    pub const SUCCESS: Self = Self(0);

    /// Its name and its description.
    pub fn texts(self) -> Option<(&'static CStr, &'static CStr)> {
        if self == Self::SUCCESS {
            return Some((c"CUDA_SUCCESS", c"no error"));
        }
        let &(_, name, text) = ERRORS.iter().find(|&&(code, ..)| code == self.0)?;
        Some((CStr::from_bytes_with_nul(name.as_bytes()).ok()?, text))
    }
}

impl From<Null> for Status {
    fn from(_: Null) -> Self {
        Self::INVALID_VALUE
    }
}

impl From<Fault> for Status {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Memory { .. } => Self::ILLEGAL_ADDRESS,
            Fault::Assertion => Self::ASSERT,
            Fault::Trap => Self::LAUNCH_FAILED,
        }
    }
}
