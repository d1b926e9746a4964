//! The `interop` construct, and the routines that read its objects.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use super::{FAILURE, SUCCESS, or_exit};
use crate::abi::Ident;
use crate::abi::libomp::{self, Dependence};
use crate::construct::interop::{Callback, Interop, Kind, Property, Value};

/// `omp_interop_rc_t`.
#[derive(Clone, Copy)]
enum Code {
    NoValue = 1,
    Success = 0,
    Empty = -1,
    OutOfRange = -2,
    TypeInteger = -3,
    TypePointer = -4,
    TypeText = -5,
    Other = -6,
}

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

/// From `kmp_interop_type_t`. A clause with both types arrives as `targetsync`.
fn kind_of(kind: i32) -> Kind {
    if kind == 1 { Kind::Target } else { Kind::TargetSync }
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

/// # Safety
/// `object` is null, or live and the program's own.
unsafe fn destroy(object: *mut Interop) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let status = synchronize(object);
        if status == SUCCESS {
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
        *object = or_exit(Interop::new(device.into(), kind_of(kind))).map_or(ptr::null_mut(), Box::into_raw);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_use(
    location: *const Ident,
    thread: i32,
    object: *mut *mut Interop,
    _device: i32,
    count: i32,
    dependences: *const Dependence,
) {
    // SAFETY: the contract of an entry point.
    unsafe {
        libomp::wait_for(location, thread, count, dependences);
        synchronize(*object);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_destroy(
    location: *const Ident,
    thread: i32,
    object: *mut *mut Interop,
    _device: i32,
    count: i32,
    dependences: *const Dependence,
) {
    // SAFETY: the contract of an entry point.
    unsafe {
        libomp::wait_for(location, thread, count, dependences);
        destroy(object.replace(ptr::null_mut()));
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
    match or_exit(Interop::new(device, kind_of(kind))) {
        None => ptr::null_mut(),
        Some(object) if context.flags & IMPLICIT == 0 => Box::into_raw(object),
        Some(object) => {
            HAS_IMPLICIT.store(true, Ordering::Relaxed);
            object.into_implicit()
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_use60(
    location: *const Ident,
    object: *mut Interop,
    context: &Context,
    dependences: Option<&Dependences>,
) -> c_int {
    // SAFETY: the contract of an entry point.
    unsafe {
        wait_for(location, context, dependences);
        synchronize(object)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_interop_release(
    location: *const Ident,
    object: *mut Interop,
    context: &Context,
    dependences: Option<&Dependences>,
) -> c_int {
    // SAFETY: the contract of an entry point.
    unsafe {
        wait_for(location, context, dependences);
        if Interop::implicit_objects().contains(&object) { synchronize(object) } else { destroy(object) }
    }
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

#[unsafe(no_mangle)]
extern "C" fn ompx_interop_add_completion_callback(
    object: Option<&mut Interop>,
    callback: Option<Callback>,
    data: *mut c_void,
) -> c_int {
    let added = object.zip(callback).map(|(object, callback)| object.callbacks.push((callback, data)));
    added.map_or(Code::Other, |()| Code::Success) as c_int
}

fn property(object: Option<&Interop>, id: c_int) -> Result<Value, Code> {
    Ok(object.ok_or(Code::Empty)?.get(Property::from_id(id).ok_or(Code::OutOfRange)?))
}

/// Reads a property with `convert`, which refuses one of another type.
fn typed<T>(
    object: Option<&Interop>,
    id: c_int,
    code: Option<&mut c_int>,
    convert: fn(Value) -> Option<Result<T, Code>>,
) -> Option<T> {
    let result = property(object, id).and_then(|value| {
        convert(value).unwrap_or(Err(match value {
            Value::Integer(_) => Code::TypeInteger,
            Value::Text(_) => Code::TypeText,
            Value::Handle(_) => Code::TypePointer,
        }))
    });
    if let Some(code) = code {
        *code = *result.as_ref().err().unwrap_or(&Code::Success) as c_int;
    }
    result.ok()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_int(object: Option<&Interop>, id: c_int, code: Option<&mut c_int>) -> isize {
    typed(object, id, code, |value| if let Value::Integer(number) = value { Some(Ok(number)) } else { None })
        .unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_ptr(
    object: Option<&Interop>,
    id: c_int,
    code: Option<&mut c_int>,
) -> *mut c_void {
    let handle =
        |value| if let Value::Handle(handle) = value { Some(handle.ok_or(Code::NoValue)) } else { None };
    typed(object, id, code, handle).unwrap_or(0) as *mut c_void
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_str(
    object: Option<&Interop>,
    id: c_int,
    code: Option<&mut c_int>,
) -> *const c_char {
    c_string(typed(
        object,
        id,
        code,
        |value| if let Value::Text(text) = value { Some(Ok(text)) } else { None },
    ))
}

fn c_string(text: Option<&'static CStr>) -> *const c_char {
    text.map_or(ptr::null(), CStr::as_ptr)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_name(_object: Option<&Interop>, id: c_int) -> *const c_char {
    c_string(Property::from_id(id).map(Property::name))
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_type_desc(object: Option<&Interop>, id: c_int) -> *const c_char {
    c_string(property(object, id).ok().and_then(|value| match value {
        Value::Integer(_) => Some(c"int"),
        Value::Text(_) => Some(c"const char *"),
        Value::Handle(handle) => handle.map(|_| c"void *"),
    }))
}

/// There are no properties beyond OpenMP's own.
#[unsafe(no_mangle)]
extern "C" fn omp_get_num_interop_properties(_object: Option<&Interop>) -> c_int {
    0
}

fn describe(code: c_int) -> *const c_char {
    let descriptions = [
        (Code::NoValue, c"the property has no value"),
        (Code::Success, c"success"),
        (Code::Empty, c"the interop object is omp_interop_none"),
        (Code::OutOfRange, c"there is no such property"),
        (Code::TypeInteger, c"the property is an integer: use omp_get_interop_int"),
        (Code::TypePointer, c"the property is a pointer: use omp_get_interop_ptr"),
        (Code::TypeText, c"the property is a string: use omp_get_interop_str"),
        (Code::Other, c"another error"),
    ];
    c_string(descriptions.into_iter().find(|&(known, _)| known as c_int == code).map(|(_, text)| text))
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_rc_desc(_object: Option<&Interop>, code: c_int) -> *const c_char {
    describe(code)
}

/// libomp's spelling when it passes `omp_get_interop_rc_desc` on.
#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_rec_desc(_object: Option<&Interop>, code: c_int) -> *const c_char {
    describe(code)
}
