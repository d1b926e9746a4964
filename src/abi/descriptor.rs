//! What an executable or shared library registers.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::slice;

use omptarget_plugin::entries;

use super::image::{Image, ImageError};
use crate::support::Span;

/// Far more architectures than any program is built for.
const MAX_IMAGES: usize = 4096;

/// What a module registers: its images, and its table of offload entries.
#[repr(C)]
pub struct BinaryDescriptor {
    image_count: i32,
    images: *const DeviceImage,
    entries_begin: *const c_void,
    entries_end: *const c_void,
}

/// The bytes of one image.
#[repr(C)]
struct DeviceImage {
    begin: *const c_void,
    end: *const c_void,
    /// The module's table again. It is not read.
    entries_begin: *const c_void,
    entries_end: *const c_void,
}

bitflags::bitflags! {
    /// The clauses of `requires`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Requirements: u64 {
        const UNIFIED_SHARED_MEMORY = 0x8;
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DescriptorError {
    #[error("its descriptor lists {0} images, and the limit is {MAX_IMAGES}")]
    ImageCount(i32),
    #[error("its descriptor has a table that is null or ends before it starts")]
    Bounds,
    #[error(transparent)]
    Entries(#[from] entries::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffloadKind {
    /// `host` is the key that launches name it by.
    Kernel,
    Constructor,
    Destructor,
    /// A `declare target` variable.
    Variable,
    /// The pointer through which device code reaches a `link` variable, or any variable under
    /// unified shared memory. It has this value on the host.
    Reference {
        value: usize,
        is_link: bool,
    },
    /// An `indirect` function or a vtable. The name is a device variable that holds its address.
    Indirect,
}

/// One thing that the module has on both the host and the device.
#[derive(Clone, Debug)]
pub struct OffloadEntry {
    pub kind: OffloadKind,
    pub name: CString,
    /// How many earlier entries have this name.
    pub occurrence: u32,
    pub host: Span,
}

/// A descriptor's contents. Only the images still point into the program.
#[derive(Debug, Default)]
pub struct Module<'a> {
    pub images: Vec<Result<Image<'a>, ImageError>>,
    /// In the order of the table, without repeats.
    pub items: Vec<OffloadEntry>,
    pub requirements: Requirements,
}

mod flag {
    pub const LINK: u32 = 0x1;
    pub const CONSTRUCTOR: u32 = 0x2;
    pub const DESTRUCTOR: u32 = 0x4;
    pub const INDIRECT: u32 = 0x8;
    pub const REQUIRES: u32 = 0x10;
    pub const VTABLE: u32 = 0x20;
}

/// # Safety
/// Bounds that are in order and not null enclose memory that lives for `'a`.
unsafe fn between<'a>(start: *const c_void, end: *const c_void) -> Result<&'a [u8], DescriptorError> {
    match isize::try_from((end as usize).wrapping_sub(start as usize)) {
        Ok(0) => Ok(&[]),
        // SAFETY: the caller's promise.
        Ok(size) if !start.is_null() => Ok(unsafe { slice::from_raw_parts(start.cast(), size as usize) }),
        _ => Err(DescriptorError::Bounds),
    }
}

impl BinaryDescriptor {
    /// # Safety
    /// The descriptor's pointers are null or valid, and its images live for `'a`.
    pub unsafe fn read<'a>(&self) -> Result<Module<'a>, DescriptorError> {
        let count = usize::try_from(self.image_count).ok().filter(|&count| count <= MAX_IMAGES);
        let count = count.ok_or(DescriptorError::ImageCount(self.image_count))?;
        if count > 0 && self.images.is_null() {
            return Err(DescriptorError::Bounds);
        }
        let mut module = Module::default();
        // SAFETY: the caller's promise.
        unsafe {
            for index in 0..count {
                let image = &*self.images.add(index);
                module.images.push(Image::parse(between(image.begin, image.end)?));
            }
            module.read_entries(&entries::parse(between(self.entries_begin, self.entries_end)?)?);
        }
        Ok(module)
    }
}

impl Module<'_> {
    /// # Safety
    /// The entries' names and addresses are null or valid.
    unsafe fn read_entries(&mut self, entries: &[entries::Entry]) {
        // A kernel in an inline function is listed once for each file, but two `static` variables
        // of one name are two things.
        let mut seen = BTreeMap::<&CStr, Vec<usize>>::new();
        for entry in entries {
            if entry.flags & flag::REQUIRES != 0 {
                self.requirements |= Requirements::from_bits_truncate(entry.data);
                continue;
            }
            // An indirect function's size is that of a pointer. Only its first byte is known to be its own.
            let size = if entry.flags & flag::INDIRECT != 0 { 1 } else { entry.size };
            let Some(host) = Span::new(entry.address, size).filter(|_| entry.address != 0 && entry.name != 0)
            else {
                continue;
            };
            // SAFETY: the caller's promise.
            let name = unsafe { CStr::from_ptr(entry.name as *const c_char) };
            let earlier = seen.entry(name).or_default();
            if !earlier.contains(&entry.address) {
                // SAFETY: the caller's promise.
                let kind = unsafe { kind_of(entry, name) };
                self.items.push(OffloadEntry {
                    kind,
                    name: name.into(),
                    occurrence: earlier.len() as u32,
                    host,
                });
            }
            earlier.push(entry.address);
        }
    }
}

/// # Safety
/// The entry's address is valid for its size.
unsafe fn kind_of(entry: &entries::Entry, name: &CStr) -> OffloadKind {
    match entry.size {
        _ if entry.flags & (flag::INDIRECT | flag::VTABLE) != 0 => OffloadKind::Indirect,
        0 if entry.flags & flag::CONSTRUCTOR != 0 => OffloadKind::Constructor,
        0 if entry.flags & flag::DESTRUCTOR != 0 => OffloadKind::Destructor,
        0 => OffloadKind::Kernel,
        8 if name.to_bytes().ends_with(b"_decl_tgt_ref_ptr") => {
            // SAFETY: the caller's promise.
            let value = unsafe { (entry.address as *const usize).read_unaligned() };
            OffloadKind::Reference { value, is_link: entry.flags & flag::LINK != 0 }
        }
        _ => OffloadKind::Variable,
    }
}
