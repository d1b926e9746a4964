//! Allocating, pinning and filling memory.

use sim_core::arena::ADDRESSES;
use sim_core::ffi::Out;
use sim_core::memory::{Gpus, Kind, MEMORY, Request};
use sim_core::report::note;
use sim_core::require;
use sim_core::settings::SETTINGS;

use super::{call, valid};
use crate::driver::{Driver, Handle};
use crate::status::{Result, Status};

/// The least that CUDA's programming guide promises.
const ALIGNMENT: u64 = 256;
const HOST_ALLOC_FLAGS: u32 = 0x7;
const HOST_REGISTER_FLAGS: u32 = 0xf;
/// `CU_MEM_ATTACH_GLOBAL` and `_HOST`.
const ATTACH_FLAGS: [u32; 2] = [1, 2];

fn allocate(driver: &Driver, address: Out<u64>, size: u64, kind: Kind) -> Result {
    let gpu = driver.current()?;
    valid(size > 0)?;
    let context = gpu.context.lock().unwrap();
    let gpus = if kind == Kind::Device { context.peers.with(gpu.index) } else { Gpus::ALL };
    let request = Request { kind, size, alignment: ALIGNMENT, owner: Some(gpu.index), gpus };
    Ok(address.put(MEMORY.allocate(request).ok_or(Status::OUT_OF_MEMORY)?)?)
}

fn free(function: &str, address: u64, kinds: &[Kind]) -> Status {
    call(function, |driver| {
        if address == 0 {
            return Ok(());
        }
        let gpu = match MEMORY.find(address, 1) {
            Some(block) if block.kind == Kind::Device => {
                driver.owner(block.owner.expect("device memory has an owner"), "memory")?
            }
            _ => driver.current()?,
        };
        gpu.drain_for_stock();
        let freed = MEMORY.free(address, |block| kinds.contains(&block.kind));
        require!(freed.is_some(), "{function} is given {address:#x}, where no allocation of its kind begins");
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, size: u64) -> Status {
    call("cuMemAlloc", |driver| allocate(driver, address, size, Kind::Device))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocHost_v2(address: Out<u64>, size: u64) -> Status {
    call("cuMemAllocHost", |driver| allocate(driver, address, size, Kind::Pinned))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: Out<u64>, size: u64, flags: u32) -> Status {
    call("cuMemHostAlloc", |driver| {
        valid(flags & !HOST_ALLOC_FLAGS == 0)?;
        allocate(driver, address, size, Kind::Pinned)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocManaged(address: Out<u64>, size: u64, flags: u32) -> Status {
    call("cuMemAllocManaged", |driver| {
        valid(ATTACH_FLAGS.contains(&flags))?;
        allocate(driver, address, size, Kind::Managed)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Status {
    free("cuMemFree", address, &[Kind::Device, Kind::Managed])
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: u64) -> Status {
    free("cuMemFreeHost", address, &[Kind::Pinned])
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemGetInfo_v2(available: Out<u64>, total: Out<u64>) -> Status {
    call("cuMemGetInfo", |driver| {
        available.offer(MEMORY.available(driver.current()?.index));
        total.offer(SETTINGS.memory);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostRegister_v2(start: u64, size: u64, flags: u32) -> Status {
    call("cuMemHostRegister", |driver| {
        driver.current()?;
        let end = start.checked_add(size).ok_or(Status::INVALID_VALUE)?;
        valid(start != 0 && size > 0 && flags & !HOST_REGISTER_FLAGS == 0 && !ADDRESSES.contains(&start))?;
        let mut registered = driver.registered.lock().unwrap();
        if registered.iter().any(|range| range.start < end && start < range.end) {
            return Err(Status::HOST_MEMORY_ALREADY_REGISTERED);
        }
        registered.push(start..end);
        note(format_args!("register {size} bytes"));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostUnregister(start: u64) -> Status {
    call("cuMemHostUnregister", |driver| {
        driver.current()?.drain_for_stock();
        let mut registered = driver.registered.lock().unwrap();
        let index = registered.iter().position(|range| range.start == start);
        let range = registered.swap_remove(index.ok_or(Status::HOST_MEMORY_NOT_REGISTERED)?);
        note(format_args!("unregister {} bytes", range.end - range.start));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostGetDevicePointer_v2(result: &mut u64, host: u64, _flags: u32) -> Status {
    call("cuMemHostGetDevicePointer", |driver| {
        driver.current()?;
        let is_registered = driver.registered.lock().unwrap().iter().any(|range| range.contains(&host));
        *result = is_registered.then_some(host).ok_or(Status::INVALID_VALUE)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuPointerGetAttributes(
    count: u32,
    attribute: &u32,
    value: &mut &mut u32,
    address: u64,
) -> Status {
    const MEMORY_TYPE: u32 = 2;
    const UNKNOWN: u32 = 0;
    const HOST: u32 = 1;
    const DEVICE: u32 = 2;
    call("cuPointerGetAttributes", |driver| {
        if (count, *attribute) != (1, MEMORY_TYPE) {
            return Err(Status::NOT_SUPPORTED);
        }
        let is_registered = driver.registered.lock().unwrap().iter().any(|range| range.contains(&address));
        **value = match MEMORY.find(address, 1).map(|block| block.kind) {
            None if is_registered => HOST,
            None => UNKNOWN,
            Some(Kind::Pinned) => HOST,
            Some(_) => DEVICE,
        };
        Ok(())
    })
}

fn fill(function: &str, address: u64, pattern: &[u8], count: u64, stream: Handle) -> Status {
    call(function, |driver| {
        let stream = driver.stream(stream);
        let gpu = driver.owner(stream.gpu, "a stream")?;
        let size = count.saturating_mul(pattern.len() as u64);
        valid(address.is_multiple_of(pattern.len() as u64))?;
        if size > 0 {
            MEMORY.require("a fill's destination", address, size);
            let bytes = pattern.repeat(count as usize);
            gpu.submit(&stream, move |_| {
                MEMORY.require("the destination of a queued fill", address, size);
                note(format_args!("gpu{} fill {size} bytes", gpu.index));
                MEMORY.write(address, &bytes);
                Ok(())
            });
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(address: u64, value: u8, count: u64, stream: Handle) -> Status {
    fill("cuMemsetD8Async", address, &[value], count, stream)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD16Async(address: u64, value: u16, count: u64, stream: Handle) -> Status {
    fill("cuMemsetD16Async", address, &value.to_le_bytes(), count, stream)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD32Async(address: u64, value: u32, count: u64, stream: Handle) -> Status {
    fill("cuMemsetD32Async", address, &value.to_le_bytes(), count, stream)
}
