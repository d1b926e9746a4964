//! The rows that flang 22 lists for an allocatable, a pointer or an assumed-shape array, and its mistakes in them.
//!
//! ```fortran
//! !$omp target map(a)   ! the descriptor, then the pointer at its start, then the data
//! ```

use std::ptr;

use super::map_type::Modifiers;
use super::maps::{Attach, Attaching, MapItem, Maps, Pointee};
use crate::support::Span;

const VERSION: i32 = 20240719;

/// The start of a `CFI_cdesc_t`. A `Dimension` for each rank follows.
#[repr(C)]
#[derive(Clone, Copy)]
struct Header {
    data: usize,
    element_size: usize,
    version: i32,
    rank: u8,
    element_type: i8,
}

#[repr(C)]
struct Dimension {
    _lower_bound: isize,
    extent: usize,
    _stride: isize,
}

/// A descriptor in the program's memory. It can be read while its construct runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Descriptor(Span);

impl Descriptor {
    /// # Safety
    /// The items are those of a running construct.
    unsafe fn listed_as(rest: &MapItem, pointer: &MapItem) -> Option<Self> {
        let span = Span { start: pointer.span.start, end: rest.span.end };
        let has_header = pointer.span.size() == size_of::<usize>()
            && [pointer.span.start, pointer.span.end].contains(&rest.span.start)
            && rest.span.end >= pointer.span.start + size_of::<Header>();
        // flang has just read the descriptor, but a C structure of this shape may have been freed.
        (has_header && rest.name.is_from_flang())
            .then_some(Self(span))
            .filter(|descriptor| descriptor.is_valid())
    }

    /// For `use_device_addr` of an assumed-shape array, flang lists only the descriptor.
    ///
    /// # Safety
    /// The item is one of a running construct.
    unsafe fn listed_alone(item: &MapItem) -> Option<Self> {
        let is_read = item.modifiers.contains(Modifiers::ALWAYS | Modifiers::TO)
            && item.span.size() >= size_of::<Header>();
        (is_read && item.name.is_from_flang())
            .then_some(Self(item.span))
            .filter(|descriptor| descriptor.is_valid())
    }

    fn is_valid(self) -> bool {
        let Header { version, rank, .. } = self.header();
        version == VERSION
            && self.0.size() >= size_of::<Header>() + usize::from(rank) * size_of::<Dimension>()
    }

    pub fn contains(self, address: usize) -> bool {
        self.0.contains(address)
    }

    fn header(self) -> Header {
        // SAFETY: see the type.
        unsafe { (self.0.start as *const Header).read_unaligned() }
    }

    fn element_count(self) -> usize {
        let dimensions = (self.0.start + size_of::<Header>()) as *const Dimension;
        // SAFETY: `is_valid` has seen that there is room for this many.
        let extent = |index| unsafe { dimensions.add(index).read_unaligned().extent };
        (0..self.header().rank.into()).map(extent).fold(1, usize::saturating_mul)
    }

    /// If the length of a string is not a constant, flang counts one character for each string.
    fn whole_strings(self, listed: Span) -> Option<Span> {
        let Header { data, element_size, element_type, .. } = self.header();
        let character = match element_type {
            40 => 1,
            43 => 2,
            44 => 4,
            _ => return None,
        };
        let offset = listed.start.checked_sub(data)?;
        let is_all = offset == 0 && listed.size() == self.element_count().checked_mul(character)?;
        let cuts_a_string =
            !offset.is_multiple_of(element_size) || !listed.size().is_multiple_of(element_size);
        let length = (is_all || cuts_a_string).then_some(element_size / character)?;
        Span::new(data.checked_add(offset.checked_mul(length)?)?, listed.size().checked_mul(length)?)
    }

    /// What flang expects from `use_device_addr`: a descriptor that the host can read, of the device's data.
    /// `free_copy` ends it.
    pub fn copy_for(self, device_data: usize) -> usize {
        let mut copy = vec![0usize; self.words()].into_boxed_slice();
        // SAFETY: the descriptor can be read, and the copy is as long.
        unsafe {
            ptr::copy_nonoverlapping(self.0.start as *const u8, copy.as_mut_ptr().cast(), self.0.size())
        };
        copy[0] = device_data;
        Box::into_raw(copy).addr()
    }

    /// # Safety
    /// `copy` is this descriptor, or what `copy_for` gave.
    pub unsafe fn free_copy(self, copy: usize) {
        if copy != self.0.start {
            // SAFETY: the caller's promise.
            drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(copy as *mut usize, self.words())) });
        }
    }

    fn words(self) -> usize {
        self.0.size().div_ceil(size_of::<usize>())
    }
}

/// # Safety
/// The maps are those of a running construct.
pub(super) unsafe fn mend_descriptors(Maps { items, attaches, returned, .. }: &mut Maps, is_entering: bool) {
    for data in 2..items.len() {
        // SAFETY: the caller's promise.
        let Some(descriptor) = (unsafe { Descriptor::listed_as(&items[data - 2], &items[data - 1]) }) else {
            continue;
        };
        // `present` asks about the data, which may have been mapped through another descriptor.
        items[data - 1].modifiers -= Modifiers::PRESENT;
        items[data].span = descriptor.whole_strings(items[data].span).unwrap_or(items[data].span);
        // For a `link` variable the base is the pointer through which kernels reach it, and is not marked as one.
        let (base, value) = (items[data - 2].base, descriptor.0.start);
        // SAFETY: on entering, a base is the address of a variable that holds the descriptor, or of that pointer.
        if is_entering && base != value && unsafe { (base as *const usize).read_unaligned() } == value {
            let pointer = Span { start: base, end: base + size_of::<usize>() };
            attaches.push(Attach { pointer, value, pointee: Pointee::At(value), when: Attaching::Always });
        }
        if let Ok(index) = returned.binary_search_by_key(&data, |returned| returned.item) {
            returned[index].descriptor = Some(descriptor);
        }
    }
    for index in 0..returned.len() {
        let item = &items[returned[index].item];
        let is_known =
            returned.iter().filter_map(|it| it.descriptor).any(|known| known.contains(item.span.start));
        // SAFETY: the caller's promise.
        let Some(descriptor) = unsafe { Descriptor::listed_alone(item) }.filter(|_| !is_known) else {
            continue;
        };
        returned[index].descriptor = Some(descriptor);
        if is_entering {
            let data = descriptor.header().data;
            (returned[index].item, returned[index].if_absent) = (items.len(), data);
            items.push(MapItem::lookup(Span::at(data), data));
        }
    }
}
