//! Pointer parameters of the drivers' C functions.
//!
//! These types have no constructors. Each value comes from a C caller, who promises that it is null
//! or valid as the vendor's header describes, and that is what makes their methods safe.

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

/// A pointer was null where the header forbids it.
pub struct Null;

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn put(self, value: T) -> Result<(), Null> {
        if self.0.is_null() {
            return Err(Null);
        }
        // SAFETY: the caller's promise.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// For a result that the caller may decline.
    pub fn offer(self, value: T) {
        let _ = self.put(value);
    }
}

/// Where a result goes whose type or length depends on another parameter.
#[repr(transparent)]
pub struct OutBytes(*mut c_void);

impl OutBytes {
    /// `bytes` must be no longer than the header says of this result.
    pub fn put(self, bytes: &[u8]) -> Result<(), Null> {
        if self.0.is_null() {
            return Err(Null);
        }
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.0.cast(), bytes.len()) };
        Ok(())
    }
}

/// An array whose length is another parameter.
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    /// `length` must be the one that the caller passed.
    pub fn get(&self, length: usize) -> Result<&[T], Null> {
        match length {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(Null),
            // SAFETY: the caller's promise.
            _ => Ok(unsafe { slice::from_raw_parts(self.0, length) }),
        }
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }
}

/// A C string.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<String, Null> {
        if self.0.is_null() {
            return Err(Null);
        }
        // SAFETY: the caller's promise.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into_owned())
    }
}
