//! The device runtime that a twin built by flang calls, and that libomp lacks. One thread does all the work.

use std::slice;

use super::call::call;

pub fn routine(name: &str) -> Option<*const ()> {
    Some(match name {
        "__kmpc_target_init" => target_init as _,
        "__kmpc_target_deinit" => target_deinit as _,
        "__kmpc_parallel_51" | "__kmpc_parallel_60" => parallel as _,
        "__kmpc_for_static_loop_4u"
        | "__kmpc_distribute_static_loop_4u"
        | "__kmpc_distribute_for_static_loop_4u" => whole_loop::<u32> as _,
        "__kmpc_for_static_loop_8u"
        | "__kmpc_distribute_static_loop_8u"
        | "__kmpc_distribute_for_static_loop_8u" => whole_loop::<u64> as _,
        _ => return None,
    })
}

/// -1 tells the caller to run the region's code.
extern "C" fn target_init() -> i32 {
    -1
}

extern "C" fn target_deinit() {}

unsafe extern "C" fn parallel(
    _location: u64,
    thread: i32,
    _condition: i32,
    _threads: i32,
    _binding: i32,
    body: u64,
    _wrapper: u64,
    shared: *const u64,
    count: usize,
) {
    let numbers = [thread, 0];
    let mut arguments: Vec<_> = numbers.iter().map(|number| &raw const *number as u64).collect();
    // SAFETY: flang passes `count` pointers, which the body takes after the two thread numbers.
    unsafe {
        if count > 0 {
            arguments.extend(slice::from_raw_parts(shared, count));
        }
        call(body, &arguments);
    }
}

extern "C" fn whole_loop<T: Into<u64> + TryFrom<u64>>(
    _location: u64,
    body: extern "C" fn(T, u64),
    context: u64,
    count: T,
) {
    (0..count.into()).flat_map(T::try_from).for_each(|iteration| body(iteration, context));
}
