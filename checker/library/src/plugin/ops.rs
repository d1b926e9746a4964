//! Executes the operations of a batch. Copies run in the program where possible, and the rest in the worker.

use std::slice;

use omptarget_plugin::batch::{Launch, Op, Route};
use omptarget_plugin::{Fault, StridedCopy};
use omptarget_trap::Span;
use omptarget_wire::{KernelLaunch, Outcome, Request};

use super::local;
use crate::analysis::{self, CopyStatus};
use crate::worker::{self, DeviceKind, unexpected};

/// # Safety
/// The host memory that `op` points to is valid.
pub unsafe fn perform(device: u32, op: &Op) -> Result<(), Box<Fault>> {
    match *op {
        Op::Copy { route, destination, source, size } => {
            // SAFETY: the host side of the copy is valid.
            unsafe { copy(route, &StridedCopy::contiguous(destination, source, size)) }
        }
        // SAFETY: `section` and the host memory that it describes are valid.
        Op::Strided { route, copy: section } => unsafe { copy(route, &*section) },
        Op::Store { address, value } => match analysis::with(|checker| checker.store(address, value))? {
            CopyStatus::Done => Ok(()),
            CopyStatus::NeedsWorker => write_in_worker(address, value.to_ne_bytes().into()),
        },
        Op::Fill { address, size, byte } => {
            match analysis::with(|checker| checker.fill(Span::sized(address, size), byte))? {
                CopyStatus::Done => Ok(()),
                CopyStatus::NeedsWorker => write_in_worker(address, vec![byte; size]),
            }
        }
        Op::Run(launch) => {
            // SAFETY: `launch` points to a valid `Launch`.
            let Launch { kernel: handle, arguments, argument_count, convention, geometry } =
                unsafe { *launch };
            // SAFETY: a launch has that many arguments.
            let arguments = unsafe { slice::from_raw_parts(arguments, argument_count) }.into();
            let finds_races = DeviceKind::chosen() == DeviceKind::VirtualGpu
                && analysis::with(|checker| checker.wants_races());
            worker::call(Request::Run(KernelLaunch {
                device,
                handle,
                arguments,
                convention,
                geometry,
                finds_races,
            }))
            .map(drop)
        }
        Op::Fresh { .. } => Ok(()),
    }
}

fn write_in_worker(address: usize, bytes: Vec<u8>) -> Result<(), Box<Fault>> {
    worker::call(Request::Write { address, bytes }).map(drop)
}

/// # Safety
/// The host's side of the section is valid.
unsafe fn copy(route: Route, section: &StridedCopy) -> Result<(), Box<Fault>> {
    let size = section.run;
    // SAFETY: the host side of the section is valid, and so is the staging buffer.
    unsafe {
        let status = match route {
            _ if size == 0 => CopyStatus::Done,
            Route::Upload => analysis::with(|checker| checker.upload(section, local::copy))?,
            Route::Download => analysis::with(|checker| checker.download(section, local::copy))?,
            Route::Peer(_) => CopyStatus::NeedsWorker,
        };
        let mut outcome = Ok(());
        let one_run = |destination: usize, source: usize| match route {
            Route::Upload => {
                write_in_worker(destination, slice::from_raw_parts(source as *const u8, size).into())
            }
            Route::Download => match worker::call(Request::Read(Span::sized(source, size)))? {
                Outcome::Bytes(bytes) => {
                    slice::from_raw_parts_mut(destination as *mut u8, size).copy_from_slice(&bytes);
                    Ok(())
                }
                other => Err(unexpected(other)),
            },
            Route::Peer(_) => {
                let mut buffer = vec![0u8; size];
                let staging = buffer.as_mut_ptr() as usize;
                copy(Route::Download, &StridedCopy::contiguous(staging, source, size))?;
                copy(Route::Upload, &StridedCopy::contiguous(destination, staging, size))
            }
        };
        if status == CopyStatus::NeedsWorker {
            section.for_each_block(0, |destination, source| {
                if outcome.is_ok() {
                    outcome = one_run(destination, source);
                }
            });
        }
        outcome
    }
}
