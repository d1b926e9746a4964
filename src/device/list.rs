//! The device numbers. They are only ever appended, so reading them takes no lock.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin::{Fault, FaultKind};
use once_cell::race::OnceBox;

use super::{Device, OpenDevice};
use crate::observe::report;
use crate::plugin::Plugin;

pub const MAX_DEVICES: usize = 256;

static DEVICES: [OnceBox<Device>; MAX_DEVICES] = [const { OnceBox::new() }; MAX_DEVICES];
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub fn count() -> usize {
    COUNT.load(Ordering::Acquire)
}

#[inline]
pub fn get(number: usize) -> Option<&'static Device> {
    DEVICES.get(number)?.get()
}

pub fn all() -> impl Iterator<Item = &'static Device> {
    (0..count()).filter_map(get)
}

pub fn open() -> impl Iterator<Item = &'static OpenDevice> {
    all().filter_map(Device::if_open)
}

/// Frees the cached memory of all devices, since several may share one memory. The caller has no cache locked.
pub fn trim() {
    open().for_each(|device| device.pool.trim());
}

/// Makes a call. If that lacks memory, frees the cached memory and calls again. The caller has no cache locked.
#[inline(always)]
pub fn with_retry<T>(mut call: impl FnMut() -> Result<T, Box<Fault>>) -> Result<T, Box<Fault>> {
    match call() {
        Err(fault) => retry_after_trim(fault, call),
        done => done,
    }
}

/// The second half of `with_retry`.
#[cold]
pub(super) fn retry_after_trim<T>(
    fault: Box<Fault>,
    retry: impl FnOnce() -> Result<T, Box<Fault>>,
) -> Result<T, Box<Fault>> {
    if fault.kind != FaultKind::OUT_OF_MEMORY {
        return Err(fault);
    }
    trim();
    retry()
}

/// Gives numbers to the devices that have none, all in one step. Only one thread calls it at a time.
pub fn append(devices: &[(&'static Plugin, u32)]) {
    let mut count = count();
    for &(plugin, index) in devices {
        if (0..count)
            .filter_map(get)
            .any(|device| std::ptr::eq(device.plugin, plugin) && device.index == index)
        {
            continue;
        }
        let Ok(number) = u8::try_from(count) else {
            report::warn(&format!("only the first {MAX_DEVICES} devices are used"));
            break;
        };
        let info = plugin.describe(index);
        tracing::debug!("device {number}: {} ({})", info.name, info.uid);
        DEVICES[count].get_or_init(|| {
            Box::new(Device {
                number,
                plugin,
                index,
                info,
                queueing: plugin.queueing(),
                announcement: Once::new(),
                open: OnceBox::new(),
            })
        });
        count += 1;
    }
    COUNT.store(count, Ordering::Release);
}
