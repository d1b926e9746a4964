//! The HSA runtime, and its ways of answering.

use std::ffi::{CStr, c_void};
use std::ops::Deref;
use std::ptr;
use std::time::Duration;

use hsa_sys::*;
use omptarget_gpu::Result;
use omptarget_gpu::driver::{self, Names};
use omptarget_plugin::{Fault, FaultKind};

use crate::settings::Settings;

pub const NAMES: Names = Names { probe: "hsa_init", files: ["libhsa-runtime64.so.1", "libhsa-runtime64.so"] };

/// It is never shut down: HIP may share it, and late destructors may offload.
pub struct Runtime {
    functions: Hsa,
    pub settings: Settings,
    ticks_per_second: u64,
}

impl Deref for Runtime {
    type Target = Hsa;

    fn deref(&self) -> &Hsa {
        &self.functions
    }
}

/// Calls an HSA function, and turns its status into a result. The caller vouches for the arguments.
macro_rules! call {
    ($hsa:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match $hsa.$name {
            Ok(function) => $hsa.check(stringify!($name), function($($argument),*)),
            Err(_) => Err($crate::runtime::missing(stringify!($name))),
        }
    };
}

/// As `call!`, for a function whose last parameter takes its result, of the type that is named.
macro_rules! get {
    ($hsa:expr, $name:ident($($argument:expr),* $(,)?) -> $kind:ty) => {{
        let mut result = std::mem::MaybeUninit::<$kind>::zeroed();
        $crate::runtime::call!($hsa, $name($($argument,)* result.as_mut_ptr().cast())).map(|()| result.assume_init())
    }};
}

/// As `call!`, for a function that iterates. Gives the items.
macro_rules! list {
    ($hsa:expr, $name:ident($($argument:expr),*) -> $kind:ty) => {{
        let mut items = Vec::<$kind>::new();
        let collect = Some($crate::runtime::collect::<$kind> as _);
        $crate::runtime::call!($hsa, $name($($argument,)* collect, (&raw mut items).cast())).map(|()| items)
    }};
}

pub(crate) use {call, get, list};

/// # Safety
/// `items` is a `Vec<T>`.
pub unsafe extern "C" fn collect<T>(item: T, items: *mut c_void) -> hsa_status_t {
    // SAFETY: the caller's promise.
    unsafe { (*items.cast::<Vec<T>>()).push(item) };
    HSA_STATUS_SUCCESS
}

#[cold]
pub fn missing(function: &str) -> Box<Fault> {
    Fault::other(format_args!("the HSA runtime lacks {function}"))
}

/// A string that HSA has written into a buffer.
pub fn text(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).trim().into()
}

impl Runtime {
    pub fn start() -> Result<&'static Self> {
        let library = driver::find(&NAMES)?;
        // SAFETY: the library is an HSA runtime.
        let functions = unsafe { Hsa::from_library(library) }.map_err(Fault::other)?;
        // These are called with no way to fail. An interposed runtime may lack the others until they are needed.
        macro_rules! require {
            ($($name:ident)*) => { $(functions.$name.as_ref().map_err(|_| missing(stringify!($name)))?;)* };
        }
        require!(hsa_init hsa_status_string hsa_code_object_reader_destroy hsa_signal_destroy);
        require!(hsa_signal_load_scacquire hsa_signal_store_screlease hsa_signal_wait_scacquire);
        require!(hsa_queue_add_write_index_relaxed hsa_queue_load_read_index_scacquire);
        // SAFETY: it counts its callers.
        match unsafe { functions.hsa_init() } {
            HSA_STATUS_SUCCESS => {}
            // No other function may be called now, not even for the words.
            status => {
                let hint =
                    if status == HSA_STATUS_ERROR_OUT_OF_RESOURCES { ", as it does with no GPU" } else { "" };
                return Err(Fault::other(format_args!("hsa_init gave {status:#x}{hint}")));
            }
        }
        let mut hsa = Self { functions, settings: Settings::read(), ticks_per_second: 0 };
        // SAFETY: the attribute has this type.
        hsa.ticks_per_second =
            unsafe { get!(hsa, hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY) -> u64)? };
        Ok(Box::leak(Box::new(hsa)))
    }

    /// The unit of a wait's limit.
    #[inline]
    pub fn ticks(&self, time: Duration) -> u64 {
        // In integers, because floating point would raise the program's `FE_INEXACT`.
        let fraction = u64::from(time.subsec_nanos()).saturating_mul(self.ticks_per_second) / 1_000_000_000;
        time.as_secs().saturating_mul(self.ticks_per_second).saturating_add(fraction)
    }

    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        (u128::from(ticks) * 1_000_000_000 / u128::from(self.ticks_per_second.max(1))) as u64
    }

    #[inline]
    pub fn check(&self, function: &str, status: hsa_status_t) -> Result<()> {
        if status == HSA_STATUS_SUCCESS { Ok(()) } else { Err(self.fault(function, status)) }
    }

    #[cold]
    fn fault(&self, function: &str, status: hsa_status_t) -> Box<Fault> {
        let kind = match status {
            HSA_STATUS_ERROR_OUT_OF_RESOURCES => FaultKind::OUT_OF_MEMORY,
            // More than the pool could ever give.
            HSA_STATUS_ERROR_INVALID_ALLOCATION if function == "hsa_amd_memory_pool_allocate" => {
                FaultKind::OUT_OF_MEMORY
            }
            HSA_STATUS_ERROR_INVALID_SYMBOL_NAME => FaultKind::NOT_FOUND,
            HSA_STATUS_ERROR_NOT_INITIALIZED => {
                return Fault::new(FaultKind::UNAVAILABLE, "the HSA runtime has shut down");
            }
            _ => FaultKind::OTHER,
        };
        Fault::new(kind, format_args!("{function} gave {}", self.words(status)))
    }

    pub fn words(&self, status: hsa_status_t) -> String {
        let mut words = ptr::null();
        // SAFETY: it gives a static C string, or fails.
        unsafe {
            match self.hsa_status_string(status, &mut words) {
                HSA_STATUS_SUCCESS if !words.is_null() => {
                    format!("{status:#x}: {}", CStr::from_ptr(words).to_string_lossy())
                }
                _ => format!("{status:#x}"),
            }
        }
    }
}
