//! The routines that count, name and describe devices.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;

use super::{or_warn, status};
use crate::construct::process::{self, Pause};
use crate::construct::{Error, listening, select, tables};
use crate::device::list;
use crate::observe::info::Topics;
use crate::registry::device_count;

const HOST_UID: &CStr = c"HOST";
/// What libomp passes for `omp_pause_resource_all`.
const ALL_DEVICES: c_int = -11;

/// The number of devices. libomp looks for this name before `omp_get_num_devices`.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_get_num_devices() -> c_int {
    select::announced_device_count() as c_int
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_num_devices() -> c_int {
    select::announced_device_count() as c_int
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_initial_device() -> c_int {
    device_count() as c_int
}

/// The host's answer. Code in an image is bound to its own device's.
#[unsafe(no_mangle)]
extern "C" fn omp_get_device_num() -> c_int {
    device_count() as c_int
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_uid_from_device(device: c_int) -> *const c_char {
    // OpenMP 6.0 defines the result for a number that names no device.
    match select::by_number(device.into()) {
        Ok(device) => device.map_or(HOST_UID, |device| device.info.uid.as_c_str()).as_ptr(),
        Err(_) => ptr::null(),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_get_device_from_uid(uid: *const c_char) -> c_int {
    let host = device_count() as c_int;
    // SAFETY: the contract of an entry point.
    match (!uid.is_null()).then(|| unsafe { CStr::from_ptr(uid) }) {
        Some(uid) if uid == HOST_UID => host,
        uid => list::all()
            .find(|device| Some(device.info.uid.as_c_str()) == uid)
            .map_or(select::INVALID, |device| device.number.into()),
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_gprivate_limit(device: c_int, _access_group: c_int) -> usize {
    let device = or_warn("omp_get_gprivate_limit", select::by_number(device.into())).flatten();
    device.map_or(0, |device| device.info.group_memory as usize)
}

/// Prints a device's properties on standard output. Returns 1 if there is such a device, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_print_device_info(device: i64) -> c_int {
    let description = or_warn("__tgt_print_device_info", tables::device_description(device)).flatten();
    description.map(print).is_some().into()
}

/// PyOMP's own addition. Gives the properties by which it chooses a compiler to `receive`, and returns 1 if there is
/// such a device.
#[unsafe(no_mangle)]
extern "C" fn __tgt_get_device_info(
    device: c_int,
    receive: Option<extern "C" fn(*const u8, usize)>,
) -> c_int {
    let properties = or_warn("__tgt_get_device_info", tables::device_kind(device.into())).flatten();
    properties.zip(receive).map(|(text, receive)| receive(text.as_ptr(), text.len())).is_some().into()
}

/// Through the program's own stream, so that its output stays in order.
fn print(text: String) {
    // SAFETY: the format takes one C string.
    unsafe { libc::printf(c"%s".as_ptr(), CString::new(text).unwrap_or_default().as_ptr()) };
}

/// Prints every device's mappings on standard output.
#[unsafe(no_mangle)]
extern "C" fn ompx_dump_mapping_tables() {
    device_count();
    tables::mapping_tables(tables::NO_DIRECTIVE).for_each(|table| print(table + "\n"));
}

/// Replaces the value of `LIBOMPTARGET_INFO`.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_set_info_flag(flags: u32) {
    listening::set_info(Topics::from_bits_truncate(flags));
}

/// libomp passes `omp_pause_resource` and `omp_pause_resource_all` on to this name.
#[unsafe(no_mangle)]
extern "C" fn tgt_pause_resource(kind: c_int, device: c_int) -> c_int {
    let kind = match kind {
        1 => Ok(Pause::Soft),
        2 => Ok(Pause::Hard),
        other => Err(Error::new(format_args!("kind {other} is neither omp_pause_soft nor omp_pause_hard"))),
    };
    status(
        "omp_pause_resource",
        kind.and_then(|kind| process::pause(kind, Some(device).filter(|&device| device != ALL_DEVICES))),
    )
}
