//! The routines that take an interop object.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use crate::construct::interop::{Callback, Interop, Property, Value};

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

/// For a property that is asked for as another type than its own.
fn mismatch(value: Value) -> Code {
    match value {
        Value::Integer(_) => Code::TypeInteger,
        Value::Text(_) => Code::TypeText,
        Value::Handle(_) => Code::TypePointer,
    }
}

/// Tells the program how it went, if it asks.
fn answer<T>(result: Result<T, Code>, code: Option<&mut c_int>) -> Option<T> {
    if let Some(code) = code {
        *code = *result.as_ref().err().unwrap_or(&Code::Success) as c_int;
    }
    result.ok()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_int(object: Option<&Interop>, id: c_int, code: Option<&mut c_int>) -> isize {
    let number = property(object, id).and_then(|value| match value {
        Value::Integer(number) => Ok(number),
        other => Err(mismatch(other)),
    });
    answer(number, code).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_ptr(
    object: Option<&Interop>,
    id: c_int,
    code: Option<&mut c_int>,
) -> *mut c_void {
    let handle = property(object, id).and_then(|value| match value {
        Value::Handle(handle) => handle.ok_or(Code::NoValue),
        other => Err(mismatch(other)),
    });
    answer(handle, code).unwrap_or(0) as *mut c_void
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_interop_str(
    object: Option<&Interop>,
    id: c_int,
    code: Option<&mut c_int>,
) -> *const c_char {
    let text = property(object, id).and_then(|value| match value {
        Value::Text(text) => Ok(text),
        other => Err(mismatch(other)),
    });
    c_string(answer(text, code))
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
