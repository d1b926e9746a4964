//! The routines that tell a region which device it runs on. libomp's versions would answer for the host.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::per_device::{MAX_DEVICES, instance};

static NUMBERS: [AtomicI32; MAX_DEVICES] = [const { AtomicI32::new(0) }; MAX_DEVICES];

pub fn set_number(device: u32, number: i32) {
    NUMBERS[device as usize].store(number, Ordering::Relaxed);
}

/// A device's `omp_get_device_num`.
pub fn get_device_num(device: u32) -> *const () {
    extern "C" fn number<const DEVICE: usize>() -> c_int {
        NUMBERS[DEVICE].load(Ordering::Relaxed)
    }
    instance!(number, device)
}

pub extern "C" fn is_initial_device() -> c_int {
    0
}
