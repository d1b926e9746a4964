//! The `interop` construct.

mod routines;

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use super::{FAILURE, SUCCESS, or_exit};
use crate::abi::Ident;
use crate::abi::libomp::{self, Dependence};
use crate::construct::interop::{Interop, Kind};

/// `interop_ctx_t`.
#[repr(C)]
struct Context {
    _version: u32,
    flags: u32,
    thread: i32,
}

/// In `Context::flags`: `dispatch` asks for the object, and will not release it.
const IMPLICIT: u32 = 1;

/// `dep_pack_t`. No compiler fills in its second list.
#[repr(C)]
struct Dependences {
    count: i32,
    list: *const Dependence,
}

/// Lets `__tgt_target_sync`, which libomp calls at every barrier, return at once.
static HAS_IMPLICIT: AtomicBool = AtomicBool::new(false);

/// The two calls number `target` differently. A clause with both types arrives as `targetsync`.
const TARGET_IN_INIT: i32 = 1;
const TARGET_IN_GET: i32 = 0;

fn kind_of(kind: i32, target: i32) -> Kind {
    if kind == target { Kind::Target } else { Kind::TargetSync }
}

/// Waits for the object's work, then calls its callbacks.
///
/// # Safety
/// `object` is null or live.
unsafe fn synchronize(object: *mut Interop) -> c_int {
    // SAFETY: the caller's promise. The callbacks get the object after our borrow has ended.
    unsafe {
        let Some(callbacks) = object.as_mut().map(|object| mem::take(&mut object.callbacks)) else {
            return FAILURE;
        };
        or_exit((*object).wait());
        callbacks.into_iter().for_each(|(callback, data)| callback(object, data));
    }
    SUCCESS
}

/// Synchronises it, and frees it unless the runtime owns it.
///
/// # Safety
/// `object` is null or live, and the program does not use it again.
unsafe fn destroy(object: *mut Interop) -> c_int {
    // SAFETY: the caller's promise. An object that is not implicit came from `Box::into_raw`.
    unsafe {
        let status = synchronize(object);
        if status == SUCCESS && !Interop::implicit_objects().contains(&object) {
            drop(Box::from_raw(object));
        }
        status
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_init(
    location: *const Ident,
    thread: i32,
    object: *mut *mut Interop,
    kind: i32,
    device: i32,
    count: i32,
    dependences: *const Dependence,
) {
    // SAFETY: the contract of an entry point.
    unsafe {
        libomp::wait_for(location, thread, count, dependences);
        *object = or_exit(Interop::new(device.into(), kind_of(kind, TARGET_IN_INIT)))
            .map_or(ptr::null_mut(), Box::into_raw);
    }
}

/// # Safety
/// The contract of an entry point.
unsafe fn wait_for(location: *const Ident, context: &Context, dependences: Option<&Dependences>) {
    if let Some(&Dependences { count, list }) = dependences {
        // SAFETY: the caller's promise.
        unsafe { libomp::wait_for(location, context.thread, count, list) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_get(
    location: *const Ident,
    kind: i32,
    device: i64,
    _preference_count: i32,
    _preferences: *const c_void,
    context: &Context,
    dependences: Option<&Dependences>,
) -> *mut Interop {
    // SAFETY: the contract of an entry point.
    unsafe { wait_for(location, context, dependences) };
    match or_exit(Interop::new(device, kind_of(kind, TARGET_IN_GET))) {
        None => ptr::null_mut(),
        Some(object) if context.flags & IMPLICIT == 0 => Box::into_raw(object),
        Some(object) => {
            HAS_IMPLICIT.store(true, Ordering::Relaxed);
            object.into_implicit()
        }
    }
}

/// Each clause has a call that goes with `__tgt_interop_init` and takes the program's variable, from which
/// `$take` gets the object, and one that goes with `__tgt_interop_get`.
macro_rules! clauses {
    ($($action:ident: $on_variable:ident($take:expr), $on_object:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $on_variable(
            location: *const Ident,
            thread: i32,
            variable: *mut *mut Interop,
            _device: i32,
            count: i32,
            dependences: *const Dependence,
        ) {
            // SAFETY: the contract of an entry point.
            unsafe {
                libomp::wait_for(location, thread, count, dependences);
                $action($take(variable));
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $on_object(
            location: *const Ident,
            object: *mut Interop,
            context: &Context,
            dependences: Option<&Dependences>,
        ) -> c_int {
            // SAFETY: the contract of an entry point.
            unsafe {
                wait_for(location, context, dependences);
                $action(object)
            }
        }
    )*};
}

clauses! {
    synchronize: __tgt_interop_use(ptr::read), __tgt_interop_use60;
    destroy: __tgt_interop_destroy(|variable| ptr::replace(variable, ptr::null_mut())), __tgt_interop_release;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_target_sync(
    _location: *const Ident,
    _thread: c_int,
    _task: *mut c_void,
    _event: *mut c_void,
) {
    if HAS_IMPLICIT.load(Ordering::Relaxed) {
        for object in Interop::implicit_objects() {
            // SAFETY: a thread's implicit objects live as long as it does.
            unsafe { synchronize(object) };
        }
    }
}
