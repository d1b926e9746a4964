//! A rewritten image, loaded, with its sites bound to their operations.

use std::collections::HashMap;
use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::FromRawFd;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use omptarget_plugin::elf::Elf;
use omptarget_virtual_protocol::{ENTRY, FINI, INIT, Launch, POISON};

use crate::operations;
use crate::site::{DYNAMIC_SHARED, Operation, SITES, Site, Words};

pub struct Image {
    library: Library,
    pub base: usize,
    pub bytes: Vec<u8>,
    /// The size of the thread-local storage, which is a team's shared memory, and where its dynamic part is.
    shared_size: usize,
    dynamic_shared: Range<usize>,
    /// The entries of the kernels that run its constructors and destructors.
    lifetime_entries: Vec<usize>,
    /// The sites point to them.
    _operations: HashMap<String, Box<Operation>>,
}

extern "C" fn run(site: &Site, words: &mut Words) {
    // SAFETY: it was set together with this function, and lives as long as the image.
    unsafe { (*site.operation)(site, words) }
}

impl Image {
    pub fn load(bytes: Vec<u8>) -> Result<Self> {
        let elf = Elf::parse(&bytes)?;
        let symbol = |name| {
            elf.dynamic_symbols()
                .find(|it| it.name == name)
                .context("it was not compiled for the virtual GPU")
        };
        let (sites, dynamic) = (symbol(SITES)?.symbol, symbol(DYNAMIC_SHARED)?.symbol);
        let shared_size =
            elf.segments.iter().find(|it| it.p_type == libc::PT_TLS).map_or(0, |it| it.p_memsz as usize);
        let (library, mut operations) = (open(&bytes)?, HashMap::new());
        // SAFETY: the rewriting has made that array, and no kernel of the image is running.
        let base = unsafe {
            let first = *library.get::<*mut Site>(SITES.to_bytes_with_nul())?;
            for site in (0..).map(|index| &mut *first.add(index)).take_while(|site| !site.name.is_null()) {
                let name = CStr::from_ptr(site.name).to_string_lossy().into_owned();
                let operation =
                    operations.entry(name).or_insert_with_key(|name| Box::new(operations::named(name)));
                site.run = Some(run);
                site.operation = &raw const **operation;
            }
            first as usize - sites.st_value as usize
        };
        let dynamic_shared = dynamic.st_value as usize..(dynamic.st_value + dynamic.st_size) as usize;
        let is_for_lifetime = |name: &CStr| {
            name.to_bytes()
                .strip_suffix(ENTRY.as_bytes())
                .is_some_and(|name| [INIT, FINI].map(CStr::to_bytes).contains(&name))
        };
        let lifetime_entries = elf
            .dynamic_symbols()
            .filter(|it| is_for_lifetime(it.name))
            .map(|it| base + it.symbol.st_value as usize)
            .collect();
        Ok(Self {
            library,
            base,
            bytes,
            lifetime_entries,
            shared_size,
            dynamic_shared,
            _operations: operations,
        })
    }

    /// The shared memory of the teams that the calling thread runs.
    pub fn shared_memory(&self) -> Range<usize> {
        // SAFETY: the symbol is only taken as an address, which is the calling thread's own.
        let dynamic = unsafe { self.library.get::<*const u8>(DYNAMIC_SHARED.to_bytes_with_nul()) };
        let start = *dynamic.expect("`load` has found it") as usize - self.dynamic_shared.start;
        start..start + self.shared_size
    }

    /// # Safety
    /// `shared` is the calling thread's `shared_memory`, and no team is using it.
    pub unsafe fn poison(&self, shared: &Range<usize>, launch: &Launch) {
        // LLVM's device runtime does not set up its shared state for constructors, and reads it all the same.
        let byte = if self.lifetime_entries.contains(&launch.entry) { 0 } else { POISON };
        let Range { start, end } = self.dynamic_shared;
        for part in [0..end.min(start + launch.dynamic_group_memory as usize), end..self.shared_size] {
            // SAFETY: the caller's promise.
            unsafe { ptr::write_bytes((shared.start + part.start) as *mut u8, byte, part.len()) };
        }
    }
}

fn open(bytes: &[u8]) -> Result<Library> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    // SAFETY: the descriptor is new, and the rewriting has left the image no constructor.
    unsafe {
        let descriptor = libc::memfd_create(c"image".as_ptr(), 0);
        ensure!(descriptor >= 0, io::Error::last_os_error());
        let mut file = File::from_raw_fd(descriptor);
        file.write_all(bytes)?;
        // The loader knows a library by its path, and the descriptor's number will be used again.
        let unique =
            format!("{:b}", SERIAL.fetch_add(1, Ordering::Relaxed)).replace('0', "/").replace('1', "./");
        Ok(Library::open(Some(format!("/proc/self/fd/{unique}{descriptor}")), RTLD_NOW | RTLD_LOCAL)?)
    }
}
