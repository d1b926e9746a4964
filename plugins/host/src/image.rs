//! A device's private copy of an image, loaded from a memory file.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::{ptr, slice};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use omptarget_plugin::abi::IndirectCall;
use omptarget_plugin::elf::{Elf, Machine};
use omptarget_plugin::{Fault, FaultKind, entries, log};
use once_cell::race::OnceBox;

use crate::profiler::PersistentCode;
use crate::{destructors, flang, indirect, rebind};

pub struct HostImage {
    // Dropped before `file`, so that the loader forgets the path before the descriptor number is reused.
    loaded: OnceBox<Loaded>,
    /// Stays open, because debuggers read the image through its path.
    file: File,
    device: u32,
    serial: u64,
    has_indirect_calls: AtomicBool,
    flang: Option<flang::FlangKernels>,
    /// Addresses relative to wherever the image is loaded.
    extent: Range<usize>,
    entry_table: Range<usize>,
    persistent_code: Option<PersistentCode>,
}

struct Loaded {
    library: Library,
    addresses: Range<usize>,
    /// Addresses from the image's offload entries, which also cover names that have no dynamic symbol.
    entries: BTreeMap<CString, Vec<usize>>,
}

pub fn check(image: &[u8]) -> Result<Elf<'_>, Box<Fault>> {
    let elf = Elf::parse(image).map_err(Fault::other)?;
    if elf.machine() != Machine::HOST {
        return Err(Fault::other(format_args!("it is for {}, not {}", elf.machine(), Machine::HOST)));
    }
    if elf.header.e_type != libc::ET_DYN {
        return Err(Fault::other("it is not a shared object"));
    }
    Ok(elf)
}

fn memory_file(contents: &[u8]) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"omptarget-image".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(contents)?;
    Ok(file)
}

impl HostImage {
    pub fn stage(device: u32, image: &[u8]) -> Result<Self, Box<Fault>> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let elf = check(image)?;
        let mut copy = image.to_vec();
        let flang = flang::kernels(&elf);
        rebind::rebind(&elf, &mut copy, device, flang.as_ref());

        let loadable = || elf.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let is_loaded = |table: &Range<usize>| {
            loadable()
                .map(|segment| segment.vm_range())
                .any(|at| at.start <= table.start && table.end <= at.end)
        };

        Ok(Self {
            loaded: OnceBox::new(),
            file: memory_file(&copy)
                .map_err(|error| Fault::other(format_args!("no memory file: {error}")))?,
            device,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            has_indirect_calls: AtomicBool::new(false),
            flang,
            extent: 0..loadable().map(|segment| segment.vm_range().end).max().unwrap_or(0),
            entry_table: elf.entry_table().filter(is_loaded).unwrap_or_default(),
            persistent_code: PersistentCode::prepare(&elf, image),
        })
    }

    /// A path to the memory file that no other image has used.
    ///
    /// Descriptor numbers are reused, and `dlopen` returns the old library for a path that it knows. To make
    /// the path unique, the bits of the serial number are encoded in it as `./` and `/`.
    fn path(&self) -> io::Result<String> {
        // Not "/proc/self", which in a debugger would mean the debugger's process.
        let process = fs::read_link("/proc/self")?;
        let digits = format!("{:b}", self.serial);
        let spelled: String = digits.chars().map(|digit| if digit == '1' { "./" } else { "/" }).collect();
        Ok(format!("/proc/{}/fd/{spelled}{}", process.display(), self.file.as_raw_fd()))
    }

    /// Racing threads all open the same file. The loader serialises them, and runs the initialisers once.
    pub fn load(&self) -> Result<(), Box<Fault>> {
        self.loaded.get_or_try_init(|| self.open().map(Box::new)).map(drop)
    }

    fn open(&self) -> Result<Loaded, Box<Fault>> {
        if self.flang.is_some() {
            flang::connect()?;
        }
        let path =
            self.path().map_err(|error| Fault::other(format_args!("/proc is needed to load it: {error}")))?;
        // SAFETY: running the image's initialisers is what the program registered it for.
        let library = unsafe { Library::open(Some(&path), RTLD_LAZY | RTLD_LOCAL) }.map_err(Fault::other)?;
        let (library, base) = load_address(library);
        log::debug(&format!("loaded {path} at {base:#x}"));

        let mut entries = BTreeMap::<_, Vec<_>>::new();
        // SAFETY: the table lies in a segment of the image, which is now loaded at `base`.
        let table =
            unsafe { slice::from_raw_parts((base + self.entry_table.start) as _, self.entry_table.len()) };
        let addresses = base + self.extent.start..base + self.extent.end;
        for entry in entries::parse(table).map_err(Fault::other)? {
            if addresses.contains(&entry.name) {
                // SAFETY: an entry's name is a C string in the image.
                let name = unsafe { CStr::from_ptr(entry.name as *const c_char) };
                entries.entry(name.to_owned()).or_default().push(entry.address);
            }
        }
        if let Some(code) = &self.persistent_code {
            // SAFETY: the image is loaded at `base`.
            unsafe { code.map_over(base) };
        }
        Ok(Loaded { library, addresses, entries })
    }

    pub fn find(&self, name: &CStr, occurrence: u32) -> Result<usize, Box<Fault>> {
        let loaded = self.loaded.get().ok_or_else(|| Fault::other("the image is not loaded"))?;
        let listed =
            loaded.entries.get(name).and_then(|addresses| addresses.get(occurrence as usize)).copied();
        let exported = || {
            // SAFETY: the symbol is only taken as an address.
            let symbol = unsafe { loaded.library.get::<*const u8>(name.to_bytes_with_nul()) };
            symbol.ok().map(|symbol| symbol.into_raw() as usize)
        };
        // An address outside the image would be the host's copy, or a dependency's.
        let is_own = |address: &usize| loaded.addresses.contains(address);
        let found = listed.filter(is_own).or_else(|| exported().filter(is_own));
        let address =
            found.ok_or_else(|| Fault::new(FaultKind::NOT_FOUND, "the image has no such symbol"))?;
        Ok(self.flang.as_ref().map_or(address, |kernels| kernels.handle(name, address)))
    }

    /// While this image is loaded, every image on the device can call these functions through host pointers.
    pub fn register_indirect_calls(&self, calls: &[IndirectCall]) {
        if !calls.is_empty() {
            self.has_indirect_calls.store(true, Ordering::Relaxed);
            indirect::add(self.device, self.serial, calls);
        }
    }

    pub fn run_destructors(&self) {
        if let Some(loaded) = self.loaded.get() {
            destructors::run(&loaded.addresses);
        }
    }
}

impl Drop for HostImage {
    fn drop(&mut self) {
        // No destructor may run after its code is unloaded.
        self.run_destructors();
        if *self.has_indirect_calls.get_mut() {
            indirect::remove(self.device, self.serial);
        }
    }
}

/// What the loader added to the library's addresses.
fn load_address(library: Library) -> (Library, usize) {
    let handle = library.into_raw();
    let mut link_map: *const usize = ptr::null();
    // SAFETY: the handle is open, so the request cannot fail, and a link map starts with that address.
    unsafe {
        libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast());
        (Library::from_raw(handle), *link_map)
    }
}
