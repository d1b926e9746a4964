//! `hsa_status_t`.

use std::ffi::CStr;

use sim_core::ffi::Null;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

pub type Result<T = ()> = std::result::Result<T, Status>;

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const ERROR: Self = Self(0x1000);
    pub const INVALID_ARGUMENT: Self = Self(0x1001);
    pub const INVALID_QUEUE_CREATION: Self = Self(0x1002);
    pub const INVALID_ALLOCATION: Self = Self(0x1003);
    pub const OUT_OF_RESOURCES: Self = Self(0x1008);
    pub const NOT_INITIALIZED: Self = Self(0x100B);
    pub const INCOMPATIBLE_ARGUMENTS: Self = Self(0x100D);
    pub const INVALID_CODE_OBJECT: Self = Self(0x1010);
    pub const FROZEN_EXECUTABLE: Self = Self(0x1012);
    pub const INVALID_SYMBOL_NAME: Self = Self(0x1013);
    pub const EXCEPTION: Self = Self(0x1016);

    pub fn text(self) -> Option<&'static CStr> {
        Some(match self {
            Self::SUCCESS => c"HSA_STATUS_SUCCESS: no error",
            Self::ERROR => c"HSA_STATUS_ERROR: a generic error",
            Self::INVALID_ARGUMENT => c"HSA_STATUS_ERROR_INVALID_ARGUMENT: an argument is invalid",
            Self::INVALID_QUEUE_CREATION => {
                c"HSA_STATUS_ERROR_INVALID_QUEUE_CREATION: no such queue can be made"
            }
            Self::INVALID_ALLOCATION => c"HSA_STATUS_ERROR_INVALID_ALLOCATION: the allocation is invalid",
            Self::OUT_OF_RESOURCES => c"HSA_STATUS_ERROR_OUT_OF_RESOURCES: out of resources",
            Self::NOT_INITIALIZED => c"HSA_STATUS_ERROR_NOT_INITIALIZED: the runtime is not initialised",
            Self::INCOMPATIBLE_ARGUMENTS => {
                c"HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS: the arguments do not agree"
            }
            Self::INVALID_CODE_OBJECT => c"HSA_STATUS_ERROR_INVALID_CODE_OBJECT: the code object is invalid",
            Self::FROZEN_EXECUTABLE => c"HSA_STATUS_ERROR_FROZEN_EXECUTABLE: the executable is frozen",
            Self::INVALID_SYMBOL_NAME => c"HSA_STATUS_ERROR_INVALID_SYMBOL_NAME: no symbol has that name",
            Self::EXCEPTION => c"HSA_STATUS_ERROR_EXCEPTION: a kernel raised a hardware exception",
            _ => return None,
        })
    }

    /// What a callback returned.
    pub fn into_result(self) -> Result {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }
}

impl From<Null> for Status {
    fn from(_: Null) -> Self {
        Self::INVALID_ARGUMENT
    }
}
