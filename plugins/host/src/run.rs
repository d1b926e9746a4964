//! Executes the operations of a batch.

use std::{ptr, slice};

use omptarget_plugin::batch::{Convention, Launch, Op};
use omptarget_plugin::nontemporal_copy;
use omptarget_plugin::{Dimension, StridedCopy};

use crate::call::call;
use crate::kernel::{FlangEnvironment, Kernel};
use crate::{openmp, parallel_copy};

/// Clang 23's kernels with up to this many arguments are called without allocating.
const INLINE_ARGUMENTS: usize = 64;
/// Short contiguous runs are copied this many at a time, so that loop overhead does not dominate.
const UNROLLED: usize = 8;

/// # Safety
/// Every address in `ops` is valid for what the operation does with it.
#[inline(always)]
pub unsafe fn run_all(ops: &[Op]) {
    // SAFETY: the caller's promise.
    unsafe {
        // Most batches are one kernel or one short copy. Handling them without a loop avoids saving
        // registers.
        match *ops {
            [Op::Run(launch)] => run_kernel(&*launch),
            [Op::Copy { destination, source, size: size @ ..nontemporal_copy::MIN_SIZE, .. }] => {
                copy(destination, source, size)
            }
            _ => run_each(ops),
        }
    }
}

/// # Safety
/// As for `run_all`.
#[inline(never)]
unsafe fn run_each(ops: &[Op]) {
    for op in ops {
        // SAFETY: every address in `ops` is valid. Short copies are inlined to avoid a call and an indirect
        // jump.
        unsafe {
            match *op {
                Op::Copy { destination, source, size: size @ ..nontemporal_copy::MIN_SIZE, .. } => {
                    copy(destination, source, size)
                }
                _ => run(op),
            }
        }
    }
}

/// # Safety
/// Every address in `op` is valid for what it does.
#[inline(never)]
unsafe fn run(op: &Op) {
    // SAFETY: every address in `op` is valid. Device memory is ordinary memory here, so routes do not matter.
    unsafe {
        match *op {
            Op::Copy { destination, source, size, .. } => parallel_copy::copy(destination, source, size),
            Op::Strided { copy, .. } => copy_strided(&*copy),
            Op::Store { address, value } => (address as *mut usize).write_unaligned(value),
            Op::Fill { address, size, byte } => ptr::write_bytes(address as *mut u8, byte, size),
            Op::Run(launch) => run_kernel(&*launch),
            Op::Fresh { .. } => {}
        }
    }
}

/// # Safety
/// Both ranges are valid. They may overlap.
#[inline(always)]
unsafe fn copy(destination: usize, source: usize, size: usize) {
    // SAFETY: both ranges are valid, and `ptr::copy` allows overlap.
    unsafe { ptr::copy(source as *const u8, destination as *mut u8, size) }
}

/// # Safety
/// Both sections are valid.
#[inline(never)]
unsafe fn copy_strided(section: &StridedCopy) {
    let Some(&row) = section.dimensions().first() else {
        // SAFETY: with no dimensions, each section is one valid run.
        return unsafe { copy(section.destination, section.source, section.run) };
    };
    macro_rules! copy_runs {
        ($run:expr) => {
            section.for_each_block(1, |mut destination, mut source| {
                // Copy these to locals. Otherwise the compiler would reload them after each store.
                let Dimension { count, destination_stride, source_stride } = row;
                let mut copy_next = || {
                    // SAFETY: the caller's promise covers every run.
                    unsafe { copy(destination, source, $run) };
                    destination = destination.wrapping_add(destination_stride);
                    source = source.wrapping_add(source_stride);
                };
                for _ in 0..count / UNROLLED {
                    (0..UNROLLED).for_each(|_| copy_next());
                }
                (0..count % UNROLLED).for_each(|_| copy_next());
            })
        };
    }
    // A constant length turns each call of memmove into one load and one store.
    match section.run {
        1 => copy_runs!(1),
        2 => copy_runs!(2),
        4 => copy_runs!(4),
        8 => copy_runs!(8),
        16 => copy_runs!(16),
        32 => copy_runs!(32),
        run => copy_runs!(run),
    }
}

/// # Safety
/// `launch` holds a kernel of a loaded image and the arguments that it expects.
#[inline(always)]
unsafe fn run_kernel(launch: &Launch) {
    openmp::region::run(
        launch,
        #[inline(always)]
        // SAFETY: the caller's promise.
        |launch| unsafe {
            let kernel = Kernel::of(launch);
            match &kernel.flang {
                None => call_kernel(kernel.address, launch),
                Some(environment) => call_for_each_team(kernel, *environment, launch),
            }
        },
    )
}

/// # Safety
/// As for `run_kernel`, and `address` is the kernel's.
#[inline(always)]
unsafe fn call_kernel(address: usize, launch: &Launch) {
    // SAFETY: the kernel expects these arguments.
    unsafe {
        match launch.convention {
            Convention::Plain | Convention::EnvironmentFirst => {
                call(address, launch.arguments, launch.argument_count)
            }
            Convention::EnvironmentLast => {
                call_with_pointers(address, slice::from_raw_parts(launch.arguments, launch.argument_count))
            }
        }
    }
}

/// # Safety
/// As for `call_kernel`, and the kernel is flang's.
#[inline(never)]
unsafe fn call_for_each_team(kernel: &Kernel, environment: FlangEnvironment, launch: &Launch) {
    // SAFETY: flang compiles a kernel to be called once for each team, and its image is loaded.
    unsafe {
        openmp::run_flang_kernel(environment, launch, &|launch| call_kernel(kernel.address, launch));
        kernel.flush.into_iter().for_each(|flush| flush.standard_units());
    }
}

/// # Safety
/// `kernel` takes one array of pointers to these arguments.
#[inline(never)]
unsafe fn call_with_pointers(kernel: usize, arguments: &[usize]) {
    let pointers: smallvec::SmallVec<[&usize; INLINE_ARGUMENTS]> = arguments.iter().collect();
    // SAFETY: `kernel` takes this array as its only argument.
    unsafe { call(kernel, &(pointers.as_ptr() as usize), 1) }
}
