//! Initialisation, error texts and device queries.

use std::ffi::{CStr, c_char};
use std::ptr;

use sim_core::calls;
use sim_core::ffi::{Out, OutBytes};
use sim_core::settings::SETTINGS;

use super::{call, call_early, valid};
use crate::driver::{DRIVER, Driver};
use crate::properties;
use crate::status::Status;

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> Status {
    call_early("cuInit", || {
        valid(flags == 0)?;
        calls::initialise();
        if DRIVER.get_or_init(Driver::new).gpus.is_empty() { Err(Status::NO_DEVICE) } else { Ok(()) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Status {
    call_early("cuDriverGetVersion", || Ok(version.put(12060)?))
}

/// These work in any state of the driver.
fn give_text(function: &str, text: Option<&CStr>, out: Out<*const c_char>) -> Status {
    calls::record(function);
    match (out.put(text.map_or(ptr::null(), CStr::as_ptr)), text) {
        (Ok(()), Some(_)) => Status::SUCCESS,
        _ => Status::INVALID_VALUE,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(status: Status, name: Out<*const c_char>) -> Status {
    give_text("cuGetErrorName", status.texts().map(|(name, _)| name), name)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(status: Status, text: Out<*const c_char>) -> Status {
    give_text("cuGetErrorString", status.texts().map(|(_, text)| text), text)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Status {
    call("cuDeviceGetCount", |driver| Ok(count.put(driver.gpus.len() as i32)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Status {
    call("cuDeviceGet", |driver| Ok(device.put(driver.device(ordinal)?.index as i32)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: OutBytes, capacity: i32, device: i32) -> Status {
    call("cuDeviceGetName", |driver| {
        valid(capacity > 0)?;
        let mut text = format!("Simulated NVIDIA sm_{}", driver.device(device)?.architecture.0);
        text.truncate(capacity as usize - 1);
        text.push('\0');
        Ok(name.put(text.as_bytes())?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Status {
    call("cuDeviceGetUuid", |driver| {
        let mut bytes = *b"simulated-cuda-\0";
        bytes[15] = driver.device(device)?.index as u8;
        Ok(uuid.put(bytes)?)
    })
}

/// It gives all the parts of a partitioned GPU one UUID, and the simulated GPUs count as such parts.
#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Status {
    call("cuDeviceGetUuid", |driver| driver.device(device).and_then(|_| Ok(uuid.put(*b"simulated-parent")?)))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: i32) -> Status {
    call("cuDeviceGetAttribute", |driver| {
        let gpu = driver.device(device)?;
        Ok(value.put(
            properties::attribute(gpu.index, gpu.architecture, attribute).ok_or(Status::INVALID_VALUE)?,
        )?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) -> Status {
    call("cuDeviceTotalMem", |driver| {
        driver.device(device)?;
        Ok(bytes.put(SETTINGS.memory)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Status {
    call("cuDeviceCanAccessPeer", |driver| {
        Ok(can.put((driver.device(device)?.index != driver.device(peer)?.index).into())?)
    })
}
