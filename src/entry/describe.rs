//! Descriptions for tools, as JSON.

use std::ffi::{CString, c_char};
use std::ptr;

use serde_json::Value;

use crate::abi::BinaryDescriptor;
use crate::construct::describe;

/// Describes every plugin and its devices as JSON, as `omptarget info --json` prints them.
///
/// It starts the plugins, but opens no device. The caller gives the text to `free`.
#[unsafe(no_mangle)]
pub extern "C" fn omptarget_describe_devices() -> *mut c_char {
    for_caller(&describe::devices())
}

/// Describes a module as JSON: its images and entries, and the devices that can run it.
///
/// The module is neither registered nor loaded. The caller gives the text to `free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn omptarget_describe_module(descriptor: *const BinaryDescriptor) -> *mut c_char {
    // SAFETY: the contract of an entry point.
    let module = unsafe { descriptor.as_ref().map(|descriptor| descriptor.read()) };
    module.map_or(ptr::null_mut(), |module| for_caller(&describe::module(module)))
}

fn for_caller(value: &Value) -> *mut c_char {
    let text = CString::new(value.to_string()).expect("JSON escapes every null byte");
    // SAFETY: it is a C string.
    unsafe { libc::strdup(text.as_ptr()) }
}
