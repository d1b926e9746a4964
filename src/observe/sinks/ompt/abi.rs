//! The parts of `omp-tools.h` that concern devices (OpenMP 5.2, chapter 19).

use std::ffi::{c_char, c_int, c_uint, c_void};

/// `ompt_data_t`, a union of this and a pointer.
pub type Data = u64;
pub type Id = u64;
pub type Lookup = unsafe extern "C" fn(name: *const c_char) -> *const c_void;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Begin = 1,
    End = 2,
}

/// `ompt_target_t`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Region = 1,
    EnterData = 2,
    ExitData = 3,
    Update = 4,
    RegionNowait = 9,
    EnterDataNowait = 10,
    ExitDataNowait = 11,
    UpdateNowait = 12,
}

/// `ompt_target_data_op_t`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Allocate = 1,
    ToDevice = 2,
    FromDevice = 3,
    Delete = 4,
    Associate = 5,
    Disassociate = 6,
}

bitflags::bitflags! {
    /// `ompt_target_map_flag_t`.
    #[repr(transparent)]
    #[derive(Clone, Copy)]
    pub struct MapFlags: c_uint {
        const TO = 0x1;
        const FROM = 0x2;
        const ALLOC = 0x4;
        const RELEASE = 0x8;
        const DELETE = 0x10;
        const IMPLICIT = 0x20;
    }
}

/// The `ompt_callbacks_t` that a record can have.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordType {
    Target = 8,
    DataOp = 9,
    Submit = 10,
    TargetEmi = 33,
    DataOpEmi = 34,
    SubmitEmi = 35,
}

/// `ompt_start_tool_result_t`.
#[repr(C)]
pub struct Connection {
    pub initialize: unsafe extern "C" fn(Lookup, c_int, *mut Data) -> c_int,
    pub finalize: extern "C" fn(*mut Data),
    pub data: Data,
}

/// Declares the functions that libomp's `lookup` may give, each under its name there.
macro_rules! functions {
    ($($field:ident = $name:literal ($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Functions {
            $(pub $field: Option<unsafe extern "C" fn($($parameter),*) $(-> $result)?>,)*
        }

        impl Functions {
            /// # Safety
            /// `lookup` is the one that libomp gives to an offload runtime.
            pub unsafe fn find(lookup: Lookup) -> Self {
                Self {$(
                    // SAFETY: each name gives null or a function of this type.
                    $field: unsafe {
                        std::mem::transmute::<*const c_void, Option<unsafe extern "C" fn($($parameter),*) $(-> $result)?>>(lookup($name.as_ptr()))
                    },
                )*}
            }
        }
    };
}

functions! {
    task_data = c"ompt_get_task_data" () -> *mut Data;
    target_task_data = c"ompt_get_target_task_data" () -> *mut Data;
    device_initialize = c"ompt_callback_device_initialize" (c_int, *const c_char, usize, Lookup, *const c_char);
    device_finalize = c"ompt_callback_device_finalize" (c_int);
    device_load = c"ompt_callback_device_load" (c_int, *const c_char, i64, usize, usize, usize, usize, u64);
    device_unload = c"ompt_callback_device_unload" (c_int, u64);
    target = c"ompt_callback_target" (Target, Endpoint, c_int, *mut Data, Id, usize);
    target_emi = c"ompt_callback_target_emi" (Target, Endpoint, c_int, *mut Data, *mut Data, *mut Data, usize);
    data_op = c"ompt_callback_target_data_op" (Id, Id, Operation, usize, c_int, usize, c_int, usize, usize);
    data_op_emi = c"ompt_callback_target_data_op_emi"
        (Endpoint, *mut Data, *mut Data, *mut Id, Operation, usize, c_int, usize, c_int, usize, usize);
    submit = c"ompt_callback_target_submit" (Id, Id, c_uint);
    submit_emi = c"ompt_callback_target_submit_emi" (Endpoint, *mut Data, *mut Id, c_uint);
    map = c"ompt_callback_target_map" (Id, c_uint, *mut usize, *mut usize, *mut usize, *mut MapFlags, usize);
    map_emi = c"ompt_callback_target_map_emi" (*mut Data, c_uint, *mut usize, *mut usize, *mut usize, *mut MapFlags, usize);
}

/// `ompt_record_ompt_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Record {
    pub kind: RecordType,
    pub time: u64,
    pub thread: Id,
    pub target: Id,
    pub body: Body,
}

/// Its union, of which `data_op` is the largest member.
#[repr(C)]
#[derive(Clone, Copy)]
pub union Body {
    pub target: TargetRecord,
    pub data_op: DataOpRecord,
    pub kernel: KernelRecord,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct TargetRecord {
    pub kind: Target,
    pub endpoint: Endpoint,
    pub device: c_int,
    pub task: Id,
    pub target: Id,
    pub caller: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DataOpRecord {
    pub id: Id,
    pub operation: Operation,
    pub source: usize,
    pub source_device: c_int,
    pub destination: usize,
    pub destination_device: c_int,
    pub bytes: usize,
    pub end_time: u64,
    pub caller: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelRecord {
    pub id: Id,
    pub asked_teams: c_uint,
    pub granted_teams: c_uint,
    pub end_time: u64,
}
