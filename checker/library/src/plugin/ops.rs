//! Carries out the operations of a batch: copies here where it can, and all else in the worker.

use std::slice;

use omptarget_plugin::batch::{Op, Route};
use omptarget_plugin::{Fault, StridedCopy};
use omptarget_trap::Span;
use omptarget_wire::{Kernel, Outcome, Request};

use super::host;
use crate::judge::{self, Reach};
use crate::worker::{self, unexpected};

/// # Safety
/// What `op` points to on the host is valid.
pub unsafe fn perform(device: u32, op: &Op) -> Result<(), Box<Fault>> {
    let write = |reach, address, bytes: &dyn Fn() -> Vec<u8>| match reach {
        Reach::Done => Ok(()),
        Reach::Worker => worker::call(Request::Write { address, bytes: bytes() }).map(drop),
    };
    // SAFETY: the caller's promise.
    unsafe {
        match *op {
            Op::Copy { route, destination, source, size } => {
                copy(device, route, &StridedCopy::contiguous(destination, source, size))
            }
            Op::Strided { route, copy: section } => copy(device, route, &*section),
            Op::Store { address, value } => {
                write(judge::with(|checker| checker.store(address, value))?, address, &|| {
                    value.to_ne_bytes().into()
                })
            }
            Op::Fill { address, size, byte } => write(
                judge::with(|checker| checker.fill(Span::sized(address, size), byte))?,
                address,
                &|| vec![byte; size],
            ),
            Op::Run(launch) => {
                let launch = &*launch;
                let arguments = slice::from_raw_parts(launch.arguments, launch.argument_count).into();
                let (handle, convention, geometry) = (launch.kernel, launch.convention, launch.geometry);
                worker::call(Request::Run(Kernel { device, handle, arguments, convention, geometry }))
                    .map(drop)
            }
            Op::Fresh { .. } => Ok(()),
        }
    }
}

/// # Safety
/// The host's side of the section is valid.
unsafe fn copy(device: u32, route: Route, section: &StridedCopy) -> Result<(), Box<Fault>> {
    let size = section.run;
    // SAFETY: the caller's promise.
    unsafe {
        let reach = match route {
            _ if size == 0 => Reach::Done,
            Route::Upload => judge::with(|checker| checker.upload(device, section, host::copy))?,
            Route::Download => judge::with(|checker| checker.download(section, host::copy))?,
            Route::Peer(_) => Reach::Worker,
        };
        let mut outcome = Ok(());
        let one_run = |destination: usize, source: usize| match route {
            Route::Upload => {
                let bytes = slice::from_raw_parts(source as *const u8, size).into();
                worker::call(Request::Write { address: destination, bytes }).map(drop)
            }
            Route::Download => match worker::call(Request::Read(Span::sized(source, size)))? {
                Outcome::Bytes(bytes) => {
                    slice::from_raw_parts_mut(destination as *mut u8, size).copy_from_slice(&bytes);
                    Ok(())
                }
                other => Err(unexpected(other)),
            },
            Route::Peer(peer) => {
                let mut buffer = vec![0u8; size];
                let staging = buffer.as_mut_ptr() as usize;
                copy(peer, Route::Download, &StridedCopy::contiguous(staging, source, size))?;
                copy(device, Route::Upload, &StridedCopy::contiguous(destination, staging, size))
            }
        };
        if reach == Reach::Worker {
            section.for_each_block(0, |destination, source| {
                if outcome.is_ok() {
                    outcome = one_run(destination, source);
                }
            });
        }
        outcome
    }
}
