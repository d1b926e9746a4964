//! Functions that know which device calls them.
//!
//! A thread-local would be wrong on libomp's worker threads. So each device gets its own instance of the
//! function, and the device's copy of an image is bound to that instance.

pub const ROW: usize = 8;
pub const MAX_DEVICES: usize = ROW * ROW;

/// The address of `$function::<$device>`, for a device that is known only at run time.
macro_rules! instance {
    ($function:ident, $device:expr) => {{
        let rows: [[*const (); $crate::per_device::ROW]; $crate::per_device::ROW] =
            instance!(@rows $function: 0 1 2 3 4 5 6 7);
        rows.as_flattened()[$device as usize]
    }};
    (@rows $function:ident: $($row:literal)*) => { [$(instance!(@row $function $row: 0 1 2 3 4 5 6 7)),*] };
    (@row $function:ident $row:literal: $($column:literal)*) => {
        [$($function::<{ $row * $crate::per_device::ROW + $column }> as *const ()),*]
    };
}
pub(crate) use instance;
