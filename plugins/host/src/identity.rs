//! What a region hears when it asks where it runs.
//!
//! libomp would answer for the host. A thread-local would be wrong on libomp's worker threads, so
//! each device has a function of its own, to which its copy of an image is bound.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};

const ROW: usize = 8;
pub const MAX_DEVICES: usize = ROW * ROW;

static NUMBERS: [AtomicI32; MAX_DEVICES] = [const { AtomicI32::new(0) }; MAX_DEVICES];

pub fn set_number(device: u32, number: i32) {
    NUMBERS[device as usize].store(number, Ordering::Relaxed);
}

extern "C" fn device_number<const HIGH: usize, const LOW: usize>() -> c_int {
    NUMBERS[HIGH * ROW + LOW].load(Ordering::Relaxed)
}

/// A device's `omp_get_device_num`.
pub fn get_device_num(device: u32) -> extern "C" fn() -> c_int {
    macro_rules! functions {
        ($($high:literal)*) => { [$(functions!($high: 0 1 2 3 4 5 6 7)),*] };
        ($high:literal: $($low:literal)*) => { [$(device_number::<$high, $low>),*] };
    }
    let functions: [[extern "C" fn() -> c_int; ROW]; ROW] = functions!(0 1 2 3 4 5 6 7);
    functions.as_flattened()[device as usize]
}

pub extern "C" fn is_initial_device() -> c_int {
    0
}
