//! The parallel arrays in which a compiler lists a construct's items.

use std::ffi::{c_char, c_void};
use std::ptr;

use super::decode_error::DecodeError;
use super::map_type::{Encoding, MapType, Modifiers};
use super::source::SourceString;
use crate::support::Span;

/// As they lie in `KernelArgsTy`. `names` and `mappers` may be null.
#[repr(C)]
pub struct Columns {
    pub bases: *mut *mut c_void,
    pub begins: *const *mut c_void,
    pub sizes: *const i64,
    pub types: *const i64,
    pub names: *const *const c_char,
    pub mappers: *const *const c_void,
}

/// A directive's list items. Holding one means that the program has vouched for them: see `new`.
#[derive(Clone, Copy)]
pub struct MapArrays<'c> {
    pub(super) count: i32,
    pub(super) columns: &'c Columns,
}

/// One row of the arrays, or one component of a mapper.
#[derive(Clone, Copy)]
pub(super) struct RawMapItem {
    pub base: usize,
    pub begin: usize,
    pub size: i64,
    pub encoding: Encoding,
    pub modifiers: Modifiers,
    pub name: SourceString,
}

impl RawMapItem {
    #[inline]
    pub fn span(&self, start: usize) -> Result<Span, Box<DecodeError>> {
        Span::new(start, self.size as usize).ok_or_else(|| self.impossible())
    }

    #[inline(always)]
    pub fn impossible(&self) -> Box<DecodeError> {
        #[cold]
        fn error(name: SourceString, begin: usize, size: i64) -> Box<DecodeError> {
            Box::new(DecodeError::Size { name, begin, size })
        }
        error(self.name, self.begin, self.size)
    }
}

impl<'c> MapArrays<'c> {
    /// # Safety
    /// The arrays are as a compiler passes them for the directive that they will be used for. What its clauses
    /// name is valid for what they do with it, until the directive has ended.
    #[inline(always)]
    pub unsafe fn new(count: i32, columns: &'c Columns) -> Self {
        Self { count, columns }
    }

    /// The address of each item, or the value of one that is passed by value.
    #[inline(always)]
    pub fn begins(&self) -> impl Iterator<Item = usize> {
        // SAFETY: the arrays have this many rows.
        (0..self.count).map(|index| unsafe { *self.columns.begins.add(index as usize) }.addr())
    }

    /// The range and the modifiers of the only item, if it is contiguous and has no mapper.
    #[inline(always)]
    pub fn lone_item(&self) -> Option<(Span, Modifiers)> {
        // SAFETY: the arrays have one row.
        let row = unsafe { (self.count == 1 && self.mapper(0).is_null()).then(|| self.row(0))? };
        let span = Span::new(row.begin, row.size as usize)?;
        (Encoding::KERNEL_ARGUMENT.contains(row.encoding) && !row.name.has_step())
            .then_some((span, row.modifiers))
    }

    /// # Safety
    /// The arrays are valid, and have this index.
    #[inline(always)]
    pub(super) unsafe fn row(&self, index: usize) -> RawMapItem {
        // SAFETY: the caller's promise.
        unsafe {
            let map_type = self.map_type(index);
            RawMapItem {
                base: *self.columns.bases.add(index) as usize,
                begin: *self.columns.begins.add(index) as usize,
                size: *self.columns.sizes.add(index),
                encoding: map_type.encoding(),
                modifiers: map_type.modifiers(),
                name: SourceString::new(if self.columns.names.is_null() {
                    ptr::null()
                } else {
                    *self.columns.names.add(index)
                }),
            }
        }
    }

    /// # Safety
    /// As for `row`.
    #[inline]
    pub(super) unsafe fn map_type(&self, index: usize) -> MapType {
        // SAFETY: the caller's promise.
        MapType(unsafe { *self.columns.types.add(index) })
    }

    /// # Safety
    /// As for `row`.
    #[inline]
    pub(super) unsafe fn mapper(&self, index: usize) -> *const c_void {
        let mappers = self.columns.mappers;
        // SAFETY: the caller's promise.
        if mappers.is_null() { ptr::null() } else { unsafe { *mappers.add(index) } }
    }
}
