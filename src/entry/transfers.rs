//! The routines that copy and fill device memory.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use omptarget_plugin::{MAX_DIMENSIONS, StridedCopy};

use super::{or_exit, or_warn, status};
use crate::abi::{Wait, libomp};
use crate::construct::transfer::{Endpoints, Fill, checked_address};
use crate::construct::{Error, Rectangle};

/// The last two arguments of an `_async` routine.
#[derive(Clone, Copy)]
struct After(c_int, *const *const c_void);

/// Runs `work` now, or as a task. A task that fails has nobody to tell, so it ends the program.
///
/// # Safety
/// `after` lists initialised depend objects.
#[inline]
unsafe fn run(
    routine: &'static str,
    after: Option<After>,
    work: impl FnOnce(Wait) -> Result<(), Error> + Send + 'static,
) -> Result<(), Error> {
    let objects = match after {
        None => return work(Wait::Blocking),
        Some(After(0, _)) => &[],
        // SAFETY: the caller's promise.
        Some(After(count @ 1.., list)) if !list.is_null() => unsafe {
            slice::from_raw_parts(list, count as usize)
        },
        Some(After(count, _)) => {
            return Err(Error::new(format_args!("there is no list of {count} depend objects")));
        }
    };
    let task =
        move || or_exit(work(Wait::Nowait).map_err(|error| Error::new(format_args!("{routine}: {error}"))));
    // SAFETY: the caller's promise.
    unsafe { libomp::defer(objects, Box::new(task)) };
    Ok(())
}

/// # Safety
/// `volume`, `offsets` and `dimensions` are null or have `rank` elements. The pairs are destination, source.
unsafe fn rectangles(
    addresses: [usize; 2],
    element: usize,
    rank: c_int,
    volume: *const usize,
    offsets: [*const usize; 2],
    dimensions: [*const usize; 2],
) -> Result<StridedCopy, Error> {
    if !(1..=MAX_DIMENSIONS as c_int).contains(&rank) {
        return Err(Error::new(format_args!(
            "{rank} dimensions are asked for, and the limit is 1 to {MAX_DIMENSIONS}"
        )));
    }
    if addresses.contains(&0)
        || element == 0
        || [offsets, dimensions, [volume; 2]].as_flattened().contains(&ptr::null())
    {
        return Err(Error::new("a pointer is null, or the element size is zero"));
    }
    // SAFETY: the caller's promise.
    let read = |array| unsafe { slice::from_raw_parts(array, rank as usize) };
    let side = |at: usize| Rectangle {
        address: addresses[at],
        offsets: read(offsets[at]),
        dimensions: read(dimensions[at]),
    };
    side(0).copy_from(&side(1), element, read(volume))
}

/// Each routine has a blocking form, and one that also takes depend objects.
macro_rules! routines {
    ($($name:ident ($($count:ident $list:ident)?) $rectangle:ident $fill:ident: $after:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            destination: *mut c_void,
            source: *const c_void,
            size: usize,
            destination_offset: usize,
            source_offset: usize,
            destination_device: c_int,
            source_device: c_int,
            $($count: c_int, $list: *const *const c_void,)?
        ) -> c_int {
            let copied = Endpoints::new(destination_device, source_device).and_then(|ends| {
                let destination = checked_address(destination as usize, destination_offset, size)?;
                let source = checked_address(source as usize, source_offset, size)?;
                // SAFETY: the contract of an entry point, which lasts until the task has run.
                unsafe { run(stringify!($name), $after, move |wait| ends.copy(destination, source, size, wait)) }
            });
            status(stringify!($name), copied)
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $rectangle(
            destination: *mut c_void,
            source: *const c_void,
            element: usize,
            rank: c_int,
            volume: *const usize,
            destination_offsets: *const usize,
            source_offsets: *const usize,
            destination_dimensions: *const usize,
            source_dimensions: *const usize,
            destination_device: c_int,
            source_device: c_int,
            $($count: c_int, $list: *const *const c_void,)?
        ) -> c_int {
            // Two null pointers ask how many dimensions there can be.
            if destination.is_null() && source.is_null() {
                return MAX_DIMENSIONS as c_int;
            }
            let addresses = [destination as usize, source as usize];
            let offsets = [destination_offsets, source_offsets];
            let dimensions = [destination_dimensions, source_dimensions];
            // SAFETY: the contract of an entry point, which for the data lasts until the task has run.
            let copied = Endpoints::new(destination_device, source_device).and_then(|ends| unsafe {
                let copy = rectangles(addresses, element, rank, volume, offsets, dimensions)?;
                run(stringify!($rectangle), $after, move |wait| ends.copy_strided(&copy, wait))
            });
            status(stringify!($rectangle), copied)
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $fill(
            address: *mut c_void,
            value: c_int,
            size: usize,
            device: c_int,
            $($count: c_int, $list: *const *const c_void,)?
        ) -> *mut c_void {
            let fill = Fill::new(address as usize, value as u8, size, device);
            // SAFETY: the contract of an entry point, which lasts until the task has run.
            let filled = fill.and_then(|fill| unsafe { run(stringify!($fill), $after, move |wait| fill.run(wait)) });
            or_warn(stringify!($fill), filled).map_or(ptr::null_mut(), |()| address)
        }
    )*};
}

routines! {
    omp_target_memcpy () omp_target_memcpy_rect omp_target_memset: None;
    omp_target_memcpy_async (count list) omp_target_memcpy_rect_async omp_target_memset_async:
        Some(After(count, list));
}
