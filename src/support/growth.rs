//! Grows a large vector with few page faults, which would otherwise be much of the cost of filling a table.

use omptarget_plugin::pages::{self, Use};

/// For fewer bytes, one call of the OS saves little over a fault for each page.
const LEAST_POPULATED: usize = 64 << 10;
/// Room costs nothing until it is used, whereas each move of a vector uses new pages.
const LEAST_RESERVED: usize = 4 << 20;

/// As `Vec::push`. A large vector gets its pages in bulk.
#[inline]
pub fn push<T>(values: &mut Vec<T>, value: T) {
    let step = const { LEAST_POPULATED.div_ceil(size_of::<T>()).next_power_of_two() };
    if (values.len() + 1).is_multiple_of(step) {
        prepare_to_add(values, step);
    }
    values.push(value);
}

/// Comes before `count` values are added.
#[cold]
pub fn prepare_to_add<T>(values: &mut Vec<T>, count: usize) {
    if count * size_of::<T>() < LEAST_POPULATED {
        return;
    }
    if values.spare_capacity_mut().len() < count {
        values.reserve(count.max(LEAST_RESERVED / size_of::<T>()));
    }
    let room = &values.spare_capacity_mut()[..count];
    pages::populate(room.as_ptr().addr(), size_of_val(room), Use::Write);
}
