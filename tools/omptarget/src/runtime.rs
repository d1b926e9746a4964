//! Asks the installed runtime, so that the command cannot disagree with it.

use std::ffi::{CStr, c_char};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use serde::de::DeserializeOwned;

use crate::installation::{self, RUNTIME};

/// `__tgt_bin_desc`.
#[repr(C)]
struct Descriptor {
    image_count: i32,
    images: *const DeviceImage,
    entries: Bounds,
}

/// `__tgt_device_image`.
#[repr(C)]
struct DeviceImage {
    bytes: Bounds,
    entries: Bounds,
}

#[repr(C)]
struct Bounds(*const u8, *const u8);

impl Bounds {
    fn of<T>(items: &[T]) -> Self {
        let range = items.as_ptr_range();
        Self(range.start.cast(), range.end.cast())
    }
}

/// `__tgt_offload_entry`, as clang 20 and later lay it out.
#[repr(C)]
struct OffloadEntry {
    reserved: u64,
    version: u16,
    kind: u16,
    flags: u32,
    address: *const u64,
    name: *const c_char,
    size: u64,
    data: u64,
    auxiliary: u64,
}

/// An offload entry of a file that is not loaded.
pub struct Entry<'a> {
    pub name: &'a CStr,
    /// In the file. Only whether it is zero, or equals another, has a meaning.
    pub address: usize,
    pub size: u64,
    pub flags: u32,
    pub data: u64,
}

pub struct Runtime {
    pub path: PathBuf,
    library: Library,
}

impl Runtime {
    pub fn open() -> Result<Self> {
        let path = installation::library_folder()?.join(RUNTIME);
        // SAFETY: the runtime does nothing when it is loaded.
        let library = unsafe { Library::new(&path) }.context("cannot load the runtime")?;
        Ok(Self { path, library })
    }

    pub fn describe_devices<T: DeserializeOwned>(&self) -> Result<T> {
        // SAFETY: the function is as `omptarget.h` declares it.
        unsafe { parse(self.function::<unsafe extern "C" fn() -> _>("omptarget_describe_devices")?()) }
    }

    pub fn describe_module<T: DeserializeOwned>(&self, images: &[&[u8]], entries: &[Entry]) -> Result<T> {
        // The runtime may read a word at an entry's address, so each address gets one to stand for it.
        let mut addresses: Vec<_> = entries.iter().map(|entry| entry.address).collect();
        addresses.sort_unstable();
        let words = vec![0; addresses.len()];
        let record = |entry: &Entry| OffloadEntry {
            reserved: 0,
            version: 1,
            kind: 1,
            flags: entry.flags,
            address: match entry.address {
                0 => std::ptr::null(),
                address => &words[addresses.partition_point(|&other| other < address)],
            },
            name: entry.name.as_ptr(),
            size: entry.size,
            data: entry.data,
            auxiliary: 0,
        };
        let table: Vec<_> = entries.iter().map(record).collect();
        let image = |bytes: &&[u8]| DeviceImage { bytes: Bounds::of(bytes), entries: Bounds::of(&table) };
        let images: Vec<_> = images.iter().map(image).collect();
        let image_count = images.len().try_into()?;
        let descriptor = Descriptor { image_count, images: images.as_ptr(), entries: Bounds::of(&table) };

        type Describe = unsafe extern "C" fn(&Descriptor) -> *mut c_char;
        // SAFETY: the function is as `omptarget.h` declares it, and all that the descriptor points to is alive.
        unsafe { parse(self.function::<Describe>("omptarget_describe_module")?(&descriptor)) }
    }

    /// # Safety
    /// `F` is the function's type.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise.
        let symbol = unsafe { self.library.get::<F>(name.as_bytes()) };
        Ok(*symbol.with_context(|| format!("{} is not this command's runtime", self.path.display()))?)
    }
}

/// # Safety
/// `text` is null, or a C string from `malloc` that nothing else owns.
unsafe fn parse<T: DeserializeOwned>(text: *mut c_char) -> Result<T> {
    ensure!(!text.is_null(), "the runtime is out of memory");
    // SAFETY: the caller's promise.
    unsafe {
        let parsed = serde_json::from_slice(CStr::from_ptr(text).to_bytes());
        libc::free(text.cast());
        parsed.context("the runtime's answer is not one that this command knows")
    }
}
