//! An image on a classic plugin, which resolves a whole table of entries as it loads it.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::mem::ManuallyDrop;
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use omptarget_plugin::elf::Elf;
use omptarget_plugin::{Fault, entries};

use super::functions::{Descriptor, DeviceImage, Entries, Entry};
use super::plugin::{Classic, check};
use crate::abi::{OffloadEntry, OffloadKind};
use crate::support::loader;

type Addresses = BTreeMap<CString, Vec<usize>>;

pub struct ClassicImage {
    plugin: &'static Classic,
    device: u32,
    /// Once the plugin has seen this, it may keep pointers into it: the interface cannot unload.
    registration: ManuallyDrop<Box<Registration>>,
    is_registered: AtomicBool,
    loaded: OnceLock<Result<Addresses, Box<Fault>>>,
}

/// A library of one image as clang 14 would register it, whichever compiler made it.
struct Registration {
    descriptor: Descriptor,
    image: DeviceImage,
    /// What those two point to. Words, because plugins read the headers in place.
    _bytes: Vec<u64>,
    _entries: Vec<Entry>,
    _names: Arc<[OffloadEntry]>,
}

// SAFETY: its pointers lead only to what it owns, and nothing changes that.
unsafe impl Send for Registration {}
// SAFETY: as above.
unsafe impl Sync for Registration {}

fn entry_for(item: &OffloadEntry) -> Entry {
    let (size, flags) = match item.kind {
        OffloadKind::Kernel => (0, 0),
        OffloadKind::Constructor => (0, 2),
        OffloadKind::Destructor => (0, 4),
        OffloadKind::Variable | OffloadKind::Reference { .. } => (item.host.size(), 0),
        // The name is that of a pointer to it.
        OffloadKind::Indirect => (size_of::<usize>(), 0),
    };
    Entry { address: item.host.start, name: item.name.as_ptr(), size, flags, reserved: 0 }
}

impl Registration {
    fn new(image: &[u8], items: &Arc<[OffloadEntry]>) -> Box<Self> {
        let mut bytes = vec![0u64; image.len().div_ceil(size_of::<u64>())];
        // SAFETY: the words have room for that many bytes.
        let copy = unsafe { slice::from_raw_parts_mut(bytes.as_mut_ptr().cast::<u8>(), image.len()) };
        copy.copy_from_slice(image);
        let table: Vec<_> = items.iter().map(entry_for).collect();
        let (copy, bounds) = (copy.as_ptr_range(), table.as_ptr_range());
        let entries = Entries { begin: bounds.start, end: bounds.end };
        let mut registration = Box::new(Self {
            descriptor: Descriptor { image_count: 1, images: std::ptr::null(), entries },
            image: DeviceImage { begin: copy.start, end: copy.end, entries },
            _bytes: bytes,
            _entries: table,
            _names: items.clone(),
        });
        registration.descriptor.images = &raw const registration.image;
        registration
    }
}

/// LLVM's host plugin up to 15 returns the image's own table, but cut or stretched to as many narrow
/// entries as the host has. The image knows its true size.
fn size_of_table(table: Entries, image: &[u8]) -> usize {
    let begin = table.begin as usize;
    let offset = loader::module_of(begin).map(|start| begin - start);
    let own = Elf::parse(image).ok().and_then(|elf| elf.entry_table());
    own.filter(|own| Some(own.start) == offset).unwrap_or(begin..table.end as usize).len()
}

/// Entries are matched by name and not by place, since some plugins return the image's own table,
/// which has another order and may have the wide layout.
///
/// # Safety
/// The table and its names can be read.
unsafe fn addresses_in(table: Entries, image: &[u8]) -> Result<Addresses, Box<Fault>> {
    let size = size_of_table(table, image);
    // SAFETY: the caller's promise.
    let bytes = if size == 0 { &[] } else { unsafe { slice::from_raw_parts(table.begin.cast(), size) } };
    let mut addresses = Addresses::new();
    for entry in entries::parse(bytes).map_err(Fault::other)? {
        if entry.name != 0 && entry.address != 0 {
            // SAFETY: the caller's promise.
            let name = unsafe { CStr::from_ptr(entry.name as *const c_char) };
            addresses.entry(name.into()).or_default().push(entry.address);
        }
    }
    Ok(addresses)
}

impl ClassicImage {
    pub fn stage(plugin: &'static Classic, device: u32, image: &[u8], items: &Arc<[OffloadEntry]>) -> Self {
        let registration = ManuallyDrop::new(Registration::new(image, items));
        Self { plugin, device, registration, is_registered: AtomicBool::new(false), loaded: OnceLock::new() }
    }

    fn addresses(&self) -> Result<&Addresses, Box<Fault>> {
        let load = || {
            let (functions, _alone) = (self.plugin.running()?, self.plugin.setting_up());
            let Registration { descriptor, image, .. } = &**self.registration;
            // SAFETY: the device is open, what the plugin is given stays for good, and what it
            // returns is null or a table.
            unsafe {
                check("register_lib", functions.register_lib.map_or(0, |register| register(descriptor)))?;
                self.is_registered.store(true, Ordering::Relaxed);
                let table = (functions.load_binary)(self.device as i32, image).as_ref();
                self.plugin.note_load();
                let table = *table.ok_or_else(|| Fault::other("__tgt_rtl_load_binary failed"))?;
                addresses_in(
                    table,
                    slice::from_raw_parts(image.begin, image.end.offset_from_unsigned(image.begin)),
                )
            }
        };
        self.loaded.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    pub fn load(&self) -> Result<(), Box<Fault>> {
        self.addresses().map(drop)
    }

    /// Never `NOT_FOUND`, which would let the program go on: these plugins also miss what kernels do use.
    pub fn find(&self, name: &CStr, occurrence: u32) -> Result<usize, Box<Fault>> {
        let found = self.addresses()?.get(name).and_then(|addresses| addresses.get(occurrence as usize));
        let missing = || Fault::other(format_args!("__tgt_rtl_load_binary gave no address for {name:?}"));
        found.copied().ok_or_else(missing)
    }
}

impl Drop for ClassicImage {
    fn drop(&mut self) {
        if self.loaded.get().is_none() {
            // SAFETY: the plugin has never seen it, and this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.registration) }
        } else if *self.is_registered.get_mut()
            && let Ok(Some(unregister)) = self.plugin.running().map(|functions| functions.unregister_lib)
        {
            // SAFETY: `addresses` registered it.
            unsafe { unregister(&self.registration.descriptor) };
        }
    }
}
