//! The calls that clang 8 to 14 make for directives.

use std::ffi::{c_char, c_int, c_void};
use std::{mem, ptr};

use super::constructs::{data, launch};
use crate::abi::{Columns, Ident, KernelCall, MapArrays, Phase, Wait};
use crate::support::PerThread;

/// What the thread has announced for its next launch.
static TRIP_COUNT: PerThread<u64> = PerThread::new();

#[unsafe(no_mangle)]
extern "C" fn __kmpc_push_target_tripcount(_device: i64, count: u64) {
    TRIP_COUNT.with(|pushed| *pushed = count);
}

#[unsafe(no_mangle)]
extern "C" fn __kmpc_push_target_tripcount_mapper(_location: *const Ident, _device: i64, count: u64) {
    TRIP_COUNT.with(|pushed| *pushed = count);
}

/// # Safety
/// The contract of an entry point.
#[inline(never)]
unsafe fn region(
    location: *const Ident,
    device: i64,
    key: *mut c_void,
    arrays: MapArrays,
    size: &[i32],
) -> c_int {
    let (teams, threads) = if let &[teams, threads] = size { (teams, threads) } else { (1, 0) };
    let mut call = KernelCall::plain(key as usize, arrays, teams, threads, TRIP_COUNT.with(mem::take));
    // SAFETY: the caller's promise.
    unsafe { launch(location, device, &mut call) }
}

/// Clang 8 to 11 pass neither names nor mappers.
fn unnamed(
    bases: *mut *mut c_void,
    begins: *const *mut c_void,
    sizes: *const i64,
    types: *const i64,
) -> Columns {
    Columns { bases, begins, sizes, types, names: ptr::null(), mappers: ptr::null() }
}

/// Each pair is clang 8 to 11's name, and that of 12 to 14, which adds a location, names and mappers.
macro_rules! regions {
    ($($plain:ident $with_mappers:ident ($($size:ident)*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $plain(
            device: i64,
            key: *mut c_void,
            count: i32,
            bases: *mut *mut c_void,
            begins: *const *mut c_void,
            sizes: *const i64,
            types: *const i64,
            $($size: i32,)*
        ) -> c_int {
            let columns = &unnamed(bases, begins, sizes, types);
            // SAFETY: the contract of an entry point.
            unsafe { region(ptr::null(), device, key, MapArrays::new(count, columns), &[$($size),*]) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $with_mappers(
            location: *const Ident,
            device: i64,
            key: *mut c_void,
            count: i32,
            bases: *mut *mut c_void,
            begins: *const *mut c_void,
            sizes: *const i64,
            types: *const i64,
            names: *const *const c_char,
            mappers: *const *const c_void,
            $($size: i32,)*
        ) -> c_int {
            let columns = &Columns { bases, begins, sizes, types, names, mappers };
            // SAFETY: the contract of an entry point.
            unsafe { region(location, device, key, MapArrays::new(count, columns), &[$($size),*]) }
        }
    )*};
}

regions! {
    __tgt_target __tgt_target_mapper ();
    __tgt_target_nowait __tgt_target_nowait_mapper ();
    __tgt_target_teams __tgt_target_teams_mapper (teams threads);
    __tgt_target_teams_nowait __tgt_target_teams_nowait_mapper (teams threads);
}

macro_rules! data_directives {
    ($($phase:ident: $($name:ident)*;)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            device: i64,
            count: i32,
            bases: *mut *mut c_void,
            begins: *const *mut c_void,
            sizes: *const i64,
            types: *const i64,
        ) {
            let columns = &unnamed(bases, begins, sizes, types);
            // SAFETY: the contract of an entry point.
            unsafe { data(ptr::null(), device, MapArrays::new(count, columns), Phase::$phase, Wait::Blocking) }
        }
    )*)*};
}

data_directives! {
    Enter: __tgt_target_data_begin __tgt_target_data_begin_nowait;
    Exit: __tgt_target_data_end __tgt_target_data_end_nowait;
    Update: __tgt_target_data_update __tgt_target_data_update_nowait;
}
