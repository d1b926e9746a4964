//! Primary contexts, which are the only kind.

use sim_core::ffi::Out;
use sim_core::memory::{Kind, MEMORY};
use sim_core::report::note;
use sim_core::require;
use sim_core::settings::{SETTINGS, Sabotage};

use super::{call, valid};
use crate::driver::{CURRENT, Handle};
use crate::status::Status;

const FLAGS_MASK: u32 = 0xff;

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Status {
    call("cuDevicePrimaryCtxRetain", |driver| {
        let gpu = driver.device(device)?;
        context.put(gpu.handle())?;
        let mut context = gpu.context.lock().unwrap();
        (context.references, context.is_active) = (context.references + 1, true);
        note(format_args!("gpu{device} retain the context"));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status {
    call("cuDevicePrimaryCtxRelease", |driver| {
        let gpu = driver.device(device)?;
        let mut context = gpu.context.lock().unwrap();
        require!(context.references > 0, "the context of GPU {device} is released more often than retained");
        context.references -= 1;
        note(format_args!("gpu{device} release the context"));
        if context.references == 0 {
            driver.reset(gpu, &mut context);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxReset_v2(device: i32) -> Status {
    call("cuDevicePrimaryCtxReset", |driver| {
        let gpu = driver.device(device)?;
        driver.reset(gpu, &mut gpu.context.lock().unwrap());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) -> Status {
    call("cuDevicePrimaryCtxGetState", |driver| {
        let context = driver.device(device)?.context.lock().unwrap();
        flags.put(context.flags)?;
        Ok(active.put(context.is_active.into())?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) -> Status {
    call("cuDevicePrimaryCtxSetFlags", |driver| {
        valid(flags & !FLAGS_MASK == 0)?;
        driver.device(device)?.context.lock().unwrap().flags = flags;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    call("cuCtxSetCurrent", |driver| {
        CURRENT.set(if context == 0 { 0 } else { driver.context(context).handle() });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    call("cuCtxGetCurrent", |_| Ok(context.put(CURRENT.get())?))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetId(context: Handle, id: Out<u64>) -> Status {
    call("cuCtxGetId", |driver| {
        let gpu = match (context, CURRENT.get()) {
            (0, 0) => return Err(Status::INVALID_CONTEXT),
            (0, handle) | (handle, _) => driver.context(handle),
        };
        let context = gpu.context.lock().unwrap();
        if !context.is_active {
            return Err(Status::CONTEXT_IS_DESTROYED);
        }
        Ok(id.put(context.resets << 32 | gpu.index as u64)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Status {
    call("cuCtxGetDevice", |driver| match CURRENT.get() {
        0 => Err(Status::INVALID_CONTEXT),
        context => Ok(device.put(driver.context(context).index as i32)?),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Status {
    call("cuCtxSynchronize", |driver| {
        let gpu = driver.current()?;
        if SETTINGS.sabotage != Sabotage::NoSync {
            gpu.drain();
        }
        gpu.health()
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetLimit(value: Out<u64>, limit: u32) -> Status {
    call("cuCtxGetLimit", |driver| {
        let context = driver.current()?.context.lock().unwrap();
        Ok(value.put(*context.limits.get(limit as usize).ok_or(Status::UNSUPPORTED_LIMIT)?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetLimit(limit: u32, value: u64) -> Status {
    call("cuCtxSetLimit", |driver| {
        let gpu = driver.current()?;
        *gpu.context.lock().unwrap().limits.get_mut(limit as usize).ok_or(Status::UNSUPPORTED_LIMIT)? = value;
        note(format_args!("gpu{} limit {}={value}", gpu.index, ["stack", "printf", "heap"][limit as usize]));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxEnablePeerAccess(peer: Handle, flags: u32) -> Status {
    call("cuCtxEnablePeerAccess", |driver| {
        let (gpu, peer) = (driver.current()?.index, driver.context(peer));
        valid(flags == 0 && gpu != peer.index)?;
        let mut context = peer.context.lock().unwrap();
        if context.peers.contains(gpu) {
            return Err(Status::PEER_ACCESS_ALREADY_ENABLED);
        }
        context.peers = context.peers.with(gpu);
        for block in MEMORY.blocks(|block| block.kind == Kind::Device && block.owner == Some(peer.index)) {
            MEMORY.share(block.start, context.peers.with(peer.index));
        }
        Ok(())
    })
}
