//! Turns a compiler's parallel arrays into [`Maps`], running user-defined mappers on the way.

use std::ffi::{c_char, c_void};
use std::mem;

use super::arrays::{MapArrays, RawMapItem};
use super::decode_error::{DecodeError, MAX_COMPONENTS, MAX_ITEMS};
use super::fortran::mend_descriptors;
use super::map_type::{Encoding, MapType, Modifiers};
use super::maps::{Argument, Attach, Attaching, Capture, MapItem, Maps, Pointee, Private, Returned, Section};
use super::pointees::{Pointees, enclose_pointees};
use super::source::SourceString;
use super::strided::{self, Described, Record, SectionError, Shape};
use crate::support::{Span, StackGauge, loader, prefetch};

const POINTER: usize = size_of::<usize>();

type Mapper = unsafe extern "C" fn(*mut Decoder, usize, usize, i64, i64, *const c_char);

/// What the maps are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// Both ends of a `target` construct.
    #[default]
    Region,
    Enter,
    /// Base pointers are not read: they may be freed, or replaced by `use_device_ptr`.
    Exit,
    Update,
}

/// # Safety
/// A pointer can be read at `address`, unless that is null.
#[inline]
unsafe fn read_pointer(address: usize) -> usize {
    // SAFETY: the caller's promise.
    if address == 0 { 0 } else { unsafe { (address as *const usize).read_unaligned() } }
}

/// Reusable, so that decoding allocates nothing once its vectors have grown.
#[derive(Default)]
pub struct Decoder {
    pub maps: Maps,
    phase: Phase,
    /// Where the construct is.
    pub directive: SourceString,
    /// The item whose mapper is running, and what it passes on to the components.
    mapped: Span,
    inherited: Modifiers,
    stack: StackGauge,
    pointees: Pointees,
}

impl Decoder {
    /// Fills `self.maps`. `offsets_in_bytes` says which form of strided section the code at an address uses.
    #[inline(always)]
    pub fn decode(
        &mut self,
        directive: SourceString,
        arrays: &MapArrays,
        phase: Phase,
        offsets_in_bytes: fn(usize) -> bool,
    ) -> Result<(), Box<DecodeError>> {
        self.maps.clear();
        if arrays.count == 0 {
            return Ok(());
        }
        (self.directive, self.phase) = (directive, phase);
        self.pointees.clear();
        if arrays.count as u32 as usize > MAX_ITEMS {
            return Err(Box::new(DecodeError::Items(arrays.count)));
        }
        // SAFETY: the promise made to `MapArrays::new`.
        unsafe {
            match phase {
                Phase::Region => self.decode_rows::<true>(*arrays, offsets_in_bytes),
                _ => self.decode_rows::<false>(*arrays, offsets_in_bytes),
            }
        }
    }

    /// The usual kinds of row are decoded here, in a loop that has no other case to keep registers for.
    ///
    /// # Safety
    /// The rows are those of the directive that is being decoded.
    #[inline(never)]
    unsafe fn decode_rows<const IS_REGION: bool>(
        &mut self,
        arrays: MapArrays,
        offsets_in_bytes: fn(usize) -> bool,
    ) -> Result<(), Box<DecodeError>> {
        for index in 0..arrays.count as usize {
            // SAFETY: the caller's promise.
            unsafe {
                let encoding = arrays.map_type(index).encoding();
                if Encoding::KERNEL_ARGUMENT.contains(encoding) && arrays.mapper(index).is_null() {
                    let row = RawMapItem { encoding: Encoding::empty(), ..arrays.row(index) };
                    let argument =
                        (IS_REGION && !encoding.is_empty()).then(|| self.maps.arguments.push(row.base));
                    self.add_item(&row, argument)?;
                    if !IS_REGION && row.modifiers.intersects(Modifiers::TO | Modifiers::FROM) {
                        // A data directive is likely to copy it, and the table is searched meanwhile.
                        prefetch(row.begin);
                        prefetch(row.begin.wrapping_add(row.size as usize).wrapping_sub(1));
                    }
                } else if encoding == Encoding::ATTACH {
                    self.add_attach_row(&arrays.row(index))?;
                } else if IS_REGION && encoding == Encoding::LITERAL | Encoding::KERNEL_ARGUMENT {
                    self.add_literal(&arrays.row(index));
                } else if IS_REGION && encoding == Encoding::PRIVATE | Encoding::KERNEL_ARGUMENT {
                    let row = RawMapItem { encoding: Encoding::PRIVATE, ..arrays.row(index) };
                    let argument = self.maps.arguments.push(row.base);
                    self.add_private(&row, Some(argument))?;
                } else {
                    self.decode_row(&{ arrays }, index, offsets_in_bytes)?;
                }
            }
        }
        if self.pointees.len() > 1 {
            enclose_pointees(&mut self.maps.items, &mut self.pointees);
        }
        let is_update = !IS_REGION && self.phase == Phase::Update;
        // A descriptor takes three rows, and an update does not mark them as pointers.
        let may_have_descriptors = self.maps.attaches_regardless
            || !IS_REGION && self.maps.returns_addresses()
            || is_update && self.maps.items.len() >= 3;
        if may_have_descriptors {
            // SAFETY: the caller's promise.
            unsafe { self.mend() };
        }
        if is_update { self.refuse_lost_steps() } else { Ok(()) }
    }

    /// Makes up for what flang leaves out of the rows.
    ///
    /// # Safety
    /// The maps are those of the directive that is being decoded.
    #[inline(never)]
    unsafe fn mend(&mut self) {
        let is_entering = self.is_entering();
        // SAFETY: the caller's promise.
        unsafe { mend_descriptors(&mut self.maps, is_entering) };
        if self.phase == Phase::Exit {
            for returned in &self.maps.returned {
                // SAFETY: the two ends of `target data` share their arrays, so this is what its start returned.
                returned
                    .descriptor
                    .inspect(|it| unsafe { it.free_copy(self.maps.items[returned.item].base) });
            }
        }
    }

    /// Refuses a strided section that the compiler has listed as contiguous.
    #[inline(always)]
    fn refuse_lost_steps(&self) -> Result<(), Box<DecodeError>> {
        let is_copied = |item: &MapItem| item.modifiers.intersects(Modifiers::TO | Modifiers::FROM);
        match self.maps.items.iter().find(|item| item.name.has_step() && is_copied(item)) {
            Some(item) => {
                Err(Box::new(DecodeError::Section { name: item.name, cause: SectionError::LostStep }))
            }
            None => Ok(()),
        }
    }

    /// # Safety
    /// The rows are those of the directive that is being decoded.
    #[inline(never)]
    unsafe fn decode_row(
        &mut self,
        arrays: &MapArrays,
        index: usize,
        offsets_in_bytes: fn(usize) -> bool,
    ) -> Result<(), Box<DecodeError>> {
        // SAFETY: the caller's promise, which also makes the pointers that rows refer to readable.
        unsafe {
            let row = arrays.row(index);
            let has = |bits| row.encoding.contains(bits);
            // Clang 8 to 11 set this bit on data directives too.
            let is_argument = has(Encoding::KERNEL_ARGUMENT) && self.phase == Phase::Region;
            if has(Encoding::LITERAL) {
                if has(Encoding::POINTER_AND_OBJECT) {
                    self.add_capture(&row, arrays, index)?;
                } else if is_argument {
                    self.add_literal(&row);
                }
            } else if has(Encoding::PRIVATE) {
                let argument = is_argument.then(|| self.maps.arguments.push(row.base));
                self.add_private(&row, argument)?;
            } else if has(Encoding::ATTACH) {
                self.add_attach_row(&row)?;
            } else if has(Encoding::STRIDED) {
                self.add_section(&row, arrays, index, offsets_in_bytes)?;
            } else {
                let item = match mem::transmute::<*const c_void, Option<Mapper>>(arrays.mapper(index)) {
                    None => self.add_item(&row, None)?,
                    Some(mapper) => self.run_mapper(mapper, &row, arrays.map_type(index))?,
                };
                let base = self.maps.items[item].base;
                if has(Encoding::RETURNED) {
                    let if_absent = if has(Encoding::NULL_IF_ABSENT) { 0 } else { base };
                    self.maps.returned.push(Returned { slot: index, item, if_absent, descriptor: None });
                }
                self.maps.items[item].argument = is_argument.then(|| self.maps.arguments.push(base));
            }
        }
        Ok(())
    }

    /// One of no size is a pointer.
    #[inline(always)]
    fn add_literal(&mut self, row: &RawMapItem) {
        let argument = self.maps.arguments.push(row.base);
        if row.size == 0 {
            self.maps.arguments.pointers.push(argument);
        }
    }

    /// # Safety
    /// On entering, the row's base pointer can be read.
    #[inline(always)]
    unsafe fn add_attach_row(&mut self, row: &RawMapItem) -> Result<(), Box<DecodeError>> {
        let when =
            if row.modifiers.contains(Modifiers::ALWAYS) { Attaching::Always } else { Attaching::IfNew };
        // SAFETY: the caller's promise.
        unsafe { self.add_attach(row.span(row.base)?, row.begin, when) }
    }

    #[inline]
    fn is_entering(&self) -> bool {
        matches!(self.phase, Phase::Region | Phase::Enter)
    }

    /// # Safety
    /// On entering, the row's base pointer can be read.
    #[inline]
    unsafe fn base_of(&self, row: &RawMapItem) -> usize {
        if row.encoding.contains(Encoding::POINTER_AND_OBJECT) && self.is_entering() {
            // SAFETY: the caller's promise.
            unsafe { read_pointer(row.base) }
        } else {
            row.base
        }
    }

    /// # Safety
    /// As for `base_of`.
    #[inline(always)]
    unsafe fn add_item(
        &mut self,
        row: &RawMapItem,
        argument: Option<Argument>,
    ) -> Result<usize, Box<DecodeError>> {
        // SAFETY: the caller's promise.
        let (span, base) = (row.span(row.begin)?, unsafe { self.base_of(row) });
        let is_mapped = !(span.is_empty() && row.encoding.contains(Encoding::RETURNED));
        let item = self.maps.items.len();
        self.maps.items.push(MapItem {
            span,
            base,
            name: row.name,
            modifiers: row.modifiers,
            is_mapped,
            argument,
        });
        if row.encoding.contains(Encoding::POINTER_AND_OBJECT) && is_mapped && self.phase != Phase::Update {
            let pointer = Span::new(row.base, POINTER).ok_or_else(|| row.impossible())?;
            let (pointee, when) = (Pointee::Item(item), Attaching::WithStorage);
            self.maps.attach(Attach { pointer, value: base, pointee, when });
            self.pointees.push((pointer.start, item));
        }
        Ok(item)
    }

    fn add_lookup(&mut self, span: Span, base: usize) -> usize {
        self.maps.items.push(MapItem::lookup(span, base));
        self.maps.items.len() - 1
    }

    /// # Safety
    /// On entering, `pointer` can be read.
    #[inline(always)]
    unsafe fn add_attach(
        &mut self,
        pointer: Span,
        pointee: usize,
        when: Attaching,
    ) -> Result<(), Box<DecodeError>> {
        if self.is_entering() && pointer.size() >= POINTER {
            // SAFETY: the caller's promise.
            let value = unsafe { read_pointer(pointer.start) };
            self.maps.attach(Attach { pointer, value, pointee: Pointee::At(pointee), when });
            if self.maps.items.last().is_some_and(|item| item.span.start == pointee) {
                self.pointees.push((pointer.start, self.maps.items.len() - 1));
            }
        }
        Ok(())
    }

    /// # Safety
    /// The row's storage can be read.
    #[inline(always)]
    unsafe fn add_private(
        &mut self,
        row: &RawMapItem,
        argument: Option<Argument>,
    ) -> Result<(), Box<DecodeError>> {
        let private = self.maps.privates.len();
        if row.encoding.contains(Encoding::ATTACH) && row.size >= POINTER as i64 {
            // A private pointer or descriptor, which starts out pointing to the device's data.
            self.maps.privates.push(Private {
                span: row.span(row.base)?,
                name: row.name,
                is_initialized: true,
                argument,
            });
            // SAFETY: the caller's promise.
            let item = self.add_lookup(Span::at(row.begin), unsafe { read_pointer(row.base) });
            self.maps.captures.push(Capture { private, pointer: row.base, item });
        } else {
            let is_initialized = row.modifiers.contains(Modifiers::TO);
            self.maps.privates.push(Private {
                span: row.span(row.begin)?,
                name: row.name,
                is_initialized,
                argument,
            });
        }
        Ok(())
    }

    /// A pointer or reference that a lambda has captured. The base is its place in the closure.
    ///
    /// # Safety
    /// The rows are those of the directive that is being decoded.
    unsafe fn add_capture(
        &mut self,
        row: &RawMapItem,
        arrays: &MapArrays,
        index: usize,
    ) -> Result<(), Box<DecodeError>> {
        let pointer = Span::new(row.base, POINTER).ok_or_else(|| row.impossible())?;
        // SAFETY: the caller's promise.
        let closure = unsafe {
            arrays.map_type(index).parent().filter(|&parent| parent < index).map(|at| arrays.row(at))
        };
        if closure.is_some_and(|closure| !closure.encoding.contains(Encoding::PRIVATE)) {
            // SAFETY: the pointer is in the closure.
            return unsafe { self.add_attach(pointer, row.begin, Attaching::Always) };
        }
        if let Some(private) = self.maps.privates.iter().rposition(|private| private.span.covers(pointer)) {
            let item = self.add_lookup(Span::at(row.begin), row.begin);
            self.maps.captures.push(Capture { private, pointer: pointer.start, item });
        }
        Ok(())
    }

    /// # Safety
    /// The rows are those of the directive that is being decoded.
    #[cold]
    unsafe fn add_section(
        &mut self,
        row: &RawMapItem,
        arrays: &MapArrays,
        index: usize,
        offsets_in_bytes: fn(usize) -> bool,
    ) -> Result<(), Box<DecodeError>> {
        let refuse = |cause| Box::new(DecodeError::Section { name: row.name, cause });
        // SAFETY: the records are on the caller's stack. So are the few hundred bytes past them
        // that may be read when the compiler has lost their count.
        let record = |at| unsafe { (row.begin as *const Record).add(at).read_unaligned() };
        let described = Described {
            size: row.size as usize,
            name: row.name,
            offsets_in_bytes: offsets_in_bytes(self.directive.address()),
            // A compiler puts the sizes on the stack if any of them is a variable.
            has_constant_size: &|| loader::module_of(arrays.columns.sizes.addr()).is_some(),
        };
        let Shape { extent, mut copy } = strided::shape(&described, record).map_err(refuse)?;
        // SAFETY: the caller's promise.
        let first = unsafe {
            match arrays.map_type(index).parent().filter(|&parent| parent < index) {
                _ if row.encoding.contains(Encoding::POINTER_AND_OBJECT) => {
                    read_pointer(row.base).checked_add(extent.start)
                }
                None => row.base.checked_add(extent.start),
                // A member's base is its structure. Only the parent's row, which starts at the
                // lowest member's first element, says where the array is.
                Some(parent) => {
                    let members =
                        (0..arrays.count as usize).filter(|&at| arrays.map_type(at).parent() == Some(parent));
                    if members.count() > 1 {
                        return Err(refuse(SectionError::SharedParent));
                    }
                    Some(arrays.row(parent).begin)
                }
            }
        };
        let span = first
            .and_then(|first| Span::new(first, extent.size()))
            .ok_or_else(|| refuse(SectionError::Overflow))?;
        (copy.destination, copy.source) = (span.start, span.start);
        let item = MapItem {
            span,
            base: span.start,
            name: row.name,
            modifiers: row.modifiers,
            is_mapped: true,
            argument: None,
        };
        self.maps.sections.push(Section { item, shape: copy });
        Ok(())
    }

    /// Adds the mapper's components, and returns an item that finds the item among them.
    ///
    /// # Safety
    /// `mapper` is the row's.
    unsafe fn run_mapper(
        &mut self,
        mapper: Mapper,
        row: &RawMapItem,
        map_type: MapType,
    ) -> Result<usize, Box<DecodeError>> {
        // Mappers pass on only the map type. OpenMP 6.0 applies the modifiers to their maps too.
        self.inherited = row.modifiers - Modifiers::TO - Modifiers::FROM;
        (self.mapped, self.stack) = (row.span(row.begin)?, StackGauge::here());
        // SAFETY: the caller's promise. The mapper calls back only with the handle that it is given.
        let base = unsafe {
            mapper(self, row.base, row.begin, row.size, map_type.0, row.name.address() as _);
            self.base_of(row)
        };
        let item = self.add_lookup(row.span(row.begin)?, base);
        // For an empty section the mapper gives nothing, yet the pointer still has to be attached.
        if row.size == 0 {
            // SAFETY: the caller's promise.
            return unsafe { self.add_item(row, None) };
        }
        Ok(item)
    }

    /// A running mapper's way to add one of its maps. Nothing but ending the program can stop it.
    ///
    /// # Safety
    /// The arguments are as a mapper passes them.
    #[inline]
    pub unsafe fn push_component(
        &mut self,
        base: usize,
        begin: usize,
        size: i64,
        map_type: i64,
        name: *const c_char,
    ) -> Result<(), Box<DecodeError>> {
        let map_type = MapType(map_type);
        // Mappers mark the row for a whole array as implicit, whatever the program said.
        let mut modifiers = (map_type.modifiers() - Modifiers::IMPLICIT) | self.inherited;
        if size == 0 || !self.mapped.contains(begin) {
            // `present` asks about the object, and not about what it points to.
            modifiers -= self.inherited & Modifiers::PRESENT;
        }
        let encoding = map_type.encoding() - Encoding::RETURNED;
        // SAFETY: the caller's promise.
        unsafe {
            let row = RawMapItem { base, begin, size, encoding, modifiers, name: SourceString::new(name) };
            if self.component_count() >= MAX_COMPONENTS {
                Err(Box::new(DecodeError::Components))
            } else if self.stack.is_nearly_full() {
                Err(Box::new(DecodeError::Depth(row.name)))
            } else if encoding.contains(Encoding::ATTACH) {
                row.span(base).and_then(|pointer| self.add_attach(pointer, begin, Attaching::IfNew))
            } else {
                self.add_item(&row, None).map(drop)
            }
        }
    }

    #[inline]
    pub fn component_count(&self) -> usize {
        self.maps.items.len()
    }

    /// Hands the results of `use_device_ptr` and `use_device_addr` back through the base array.
    #[inline(never)]
    pub fn return_addresses(&self, arrays: &MapArrays, device_base: impl Fn(usize) -> Option<usize>) {
        // flang may take a descriptor from any of its rows, of which that of the data is the last.
        let mut copied = None;
        for &Returned { slot, item, if_absent, descriptor } in self.maps.returned.iter().rev() {
            assert!(slot < arrays.count as usize, "these arrays were decoded last");
            let (address, start) = (device_base(item).unwrap_or(if_absent), self.maps.items[item].span.start);
            copied = match descriptor {
                Some(descriptor) => Some((descriptor, descriptor.copy_for(address))),
                None => copied.filter(|(descriptor, _)| descriptor.contains(start)),
            };
            // SAFETY: the base array has this slot, and is there to be written.
            unsafe {
                *arrays.columns.bases.add(slot) = copied.map_or(address, |(_, copy)| copy) as *mut c_void
            };
        }
    }
}
