//! The device memory routines that move no data.

use omptarget_plugin::abi::MemoryKind;

use super::diagnose::{self, Bytes};
use super::workspace::Workspace;
use super::{Error, select};
use crate::abi::Wait;
use crate::device::{Capabilities, OpenDevice, Pool, list};
use crate::mapping::Fixed;
use crate::observe::event::{Action, Routine, Work};
use crate::observe::{self, MaybeTrace, Origin, occupancy};
use crate::support::Span;

/// The pool of an open device, unless somebody listens. The usual calls need no more than this.
#[inline]
fn untraced_pool(device: i32) -> Option<&'static Pool> {
    if observe::is_on() { None } else { Some(&list::get(device as usize)?.if_open()?.pool) }
}

/// Does what `allocate` would for device memory, if a block is at hand.
#[inline]
pub fn reuse(size: usize, device: i32) -> Option<usize> {
    if size == 0 { None } else { untraced_pool(device)?.allocate_at_once(size) }
}

/// Does what `free` would, if this thread has recently allocated the block on this device.
#[inline]
pub fn free_own(address: usize, device: i32) -> bool {
    untraced_pool(device).is_some_and(|pool| pool.free_at_once(address))
}

/// Zero bytes give a null pointer.
pub fn allocate(size: usize, device: i32, kind: MemoryKind) -> Result<usize, Error> {
    match select::for_routine(device)? {
        _ if size == 0 => Ok(0),
        Some(device) => {
            let work = Work::new(Action::Allocate, 0, 0, size);
            let block =
                perform(device, Routine::Allocate, work, || device.pool.allocate_explicit(kind, size))
                    .map_err(|fault| diagnose::allocation(device, size, "", &fault))?;
            if observe::is_on() {
                occupancy::remember_block(block, device.device.number, size);
            }
            Ok(block)
        }
        // SAFETY: malloc has no preconditions.
        None => match unsafe { libc::malloc(size) } as usize {
            0 => Err(Error::new(format_args!("the host is out of memory: cannot allocate {}", Bytes(size)))),
            block => Ok(block),
        },
    }
}

/// Has a routine's work done by `act`, which gives its device address, and tells the listeners.
fn perform<E>(
    device: &'static OpenDevice,
    routine: Routine,
    work: Work,
    act: impl FnOnce() -> Result<usize, E>,
) -> Result<usize, E> {
    if !observe::is_on() {
        return act();
    }
    Workspace::routine(device, routine, Wait::Blocking, |submitter, _| match submitter.trace.get_mut() {
        Some(trace) => trace.perform(work, act),
        None => act(),
    })
}

/// False, with nothing done, unless the listeners know the block.
fn free_traced(address: usize) -> bool {
    let known = occupancy::forget_block(address)
        .and_then(|(device, size)| Some((list::get(device.into())?.if_open()?, size)));
    known.is_some_and(|(device, size)| {
        let free = || device.pool.free_explicit(address).then_some(address).ok_or(());
        perform(device, Routine::Free, Work::new(Action::Free, 0, address, size), free).is_ok()
    })
}

/// # Safety
/// If `device` is the host, `address` is a live allocation. On a device, that is checked.
pub unsafe fn free(address: usize, device: i32) -> Result<(), Error> {
    if address == 0 {
        return Ok(());
    }
    let device = select::for_routine(device)?;
    if observe::is_on() && free_traced(address)
        || device.is_some_and(|device| device.pool.free_explicit(address))
    {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    unsafe { free_elsewhere(address, device) }
}

/// # Safety
/// As for `free`.
#[cold]
unsafe fn free_elsewhere(address: usize, device: Option<&OpenDevice>) -> Result<(), Error> {
    // libomp's allocators name the default device of the moment, which may have changed.
    if list::open().any(|other| other.pool.free_explicit(address)) {
        return Ok(());
    }
    match device {
        Some(device) => Err(Error::new(format_args!(
            "{address:#x} is not freed: it is already free, or did not come from omp_target_alloc on device {}",
            device.device.number,
        ))),
        None => {
            // SAFETY: the caller's promise.
            unsafe { libc::free(address as *mut _) };
            Ok(())
        }
    }
}

/// The device of a routine that looks `host` up in the table.
#[inline]
fn with_table(device: i32, host: usize) -> Result<Option<&'static OpenDevice>, Error> {
    let Some(device) = select::for_routine(device)? else { return Ok(None) };
    select::prepare_table(device, move |variable| variable.contains(host))?;
    Ok(Some(device))
}

/// The device's version of a host address, if it is mapped.
#[inline]
pub fn mapped_address(host: usize, device: i32) -> Result<Option<usize>, Error> {
    Ok(match with_table(device, host)? {
        _ if host == 0 => None,
        Some(device) => device.table.device_address(host),
        None => Some(host),
    })
}

#[inline]
pub fn is_present(host: usize, device: i32) -> Result<bool, Error> {
    Ok(with_table(device, host)?.is_none_or(|device| device.table.is_present(host)) && host != 0)
}

/// Whether a kernel can use this host memory as it is.
pub fn is_accessible(host: usize, device: i32) -> Result<bool, Error> {
    Ok(select::by_number(device.into())?.is_none_or(|device| device.has(Capabilities::HOST_MEMORY_REACHABLE))
        && host != 0)
}

fn not_the_host() -> Error {
    Error::new("the device is the host, which has no mappings")
}

pub fn associate(host: usize, block: usize, size: usize, offset: usize, device: i32) -> Result<(), Error> {
    let device = with_table(device, host)?.ok_or_else(not_the_host)?;
    let range = |start: usize| Span::new(start, size).filter(|span| !span.is_empty());
    match (range(host), block.checked_add(offset).and_then(range)) {
        (Some(span), Some(on_device)) if host != 0 && block != 0 => {
            device
                .table
                .add_fixed(span, on_device.start, Fixed::Associated, Origin::UNKNOWN)
                .map_err(Error::new)?;
            let work = Work::new(Action::Associate, host, on_device.start, size);
            perform(device, Routine::Associate, work, || Ok(work.address)).map(drop)
        }
        _ => Err(Error::new("a pointer is null, or the size is zero or impossible")),
    }
}

pub fn disassociate(host: usize, device: i32) -> Result<(), Error> {
    let device = with_table(device, host)?.ok_or_else(not_the_host)?;
    let gone = device.table.remove_fixed(host, Fixed::Associated, |_| true).map_err(Error::new)?;
    let work = Work::new(Action::Disassociate, host, gone.address, gone.host.size());
    perform(device, Routine::Disassociate, work, || Ok(work.address)).map(drop)
}

/// Locks host memory in place, and gives the device's address for it.
pub fn pin(host: usize, size: usize, device: i32) -> Result<usize, Error> {
    match select::for_routine(device)? {
        _ if host == 0 || size == 0 => Ok(0),
        Some(OpenDevice { device, .. }) => device.plugin.pin(device.index, host, size).map_err(Error::new),
        None => Ok(host),
    }
}

pub fn unpin(host: usize, device: i32) -> Result<(), Error> {
    match select::for_routine(device)? {
        Some(OpenDevice { device, .. }) if host != 0 => {
            device.plugin.unpin(device.index, host).map_err(Error::new)
        }
        _ => Ok(()),
    }
}
