//! A device's private copy of an image, loaded from a memory file.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{ptr, slice};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use omptarget_plugin::abi::IndirectCall;
use omptarget_plugin::elf::{Elf, Machine, NamedSymbol};
use omptarget_plugin::{Fault, FaultKind, entries, imports, log, modules};
use once_cell::race::OnceBox;

use crate::fortran_output::{Flush, ImageRuntime};
use crate::image_file::ImageFile;
use crate::kernel::{FlangEnvironment, Kernel};
use crate::profiler::PersistentCode;
use crate::{destructors, faults, indirect, openmp, rebind};

pub struct HostImage {
    // Dropped before the file, so that the loader forgets the path before the descriptor number is reused.
    loaded: OnceBox<Loaded>,
    state: Mutex<State>,
    device: u32,
    serial: u64,
    /// An address in the executable or library that holds the image.
    owner: usize,
    has_indirect_calls: AtomicBool,
    openmp: Option<openmp::Imports>,
    flang_kernels: BTreeMap<Vec<u8>, FlangEnvironment>,
    fortran_runtime: Option<ImageRuntime>,
    /// Clang hides device functions from the loader, yet other images call them. The addresses are relative.
    hidden_functions: BTreeMap<CString, usize>,
    /// Set once the loaded code has been edited. `Some` if kernels must flush the image's Fortran units.
    flush: OnceLock<Option<Flush>>,
    /// Addresses relative to wherever the image is loaded.
    extent: Range<usize>,
    entry_table: Range<usize>,
    persistent_code: Option<PersistentCode>,
}

/// Its lock is never held across the loader.
struct State {
    /// `None` once it has been closed to save a descriptor.
    file: Option<ImageFile>,
    /// `Some` once the loader may be reading the file.
    path: Option<String>,
    /// Where the record of each import that has not been bound is in the file.
    imports: BTreeMap<CString, usize>,
    /// By their addresses. They are boxed because handles point to them.
    kernels: BTreeMap<usize, Box<Kernel>>,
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

impl HostImage {
    pub fn stage(device: u32, image: &[u8]) -> Result<Self, Box<Fault>> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let elf = check(image)?;
        let mut copy = image.to_vec();
        let (owner, openmp) = (image.as_ptr() as usize, openmp::Imports::of(&elf));
        rebind::rebind(&elf, &mut copy, device, openmp);
        let file =
            ImageFile::new(&copy).map_err(|error| Fault::other(format_args!("no memory file: {error}")))?;
        let imports = elf.imports().map(|import| (import.name.into(), import.offset)).collect();
        let flang_kernels = elf.dynamic_symbols().filter_map(|symbol| FlangEnvironment::read(&elf, &symbol));
        let hidden = elf.symbols().filter(NamedSymbol::is_local_function);

        let loadable = || elf.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let is_loaded = |table: &Range<usize>| {
            loadable()
                .map(|segment| segment.vm_range())
                .any(|at| at.start <= table.start && table.end <= at.end)
        };

        Ok(Self {
            loaded: OnceBox::new(),
            state: Mutex::new(State { file: Some(file), path: None, imports, kernels: BTreeMap::new() }),
            device,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            has_indirect_calls: AtomicBool::new(false),
            owner,
            openmp,
            flang_kernels: flang_kernels.map(|(name, environment)| (name.into(), environment)).collect(),
            fortran_runtime: ImageRuntime::of(&elf, owner),
            hidden_functions: hidden.map(|found| (found.name.into(), found.symbol.st_value as _)).collect(),
            flush: OnceLock::new(),
            extent: 0..loadable().map(|segment| segment.vm_range().end).max().unwrap_or(0),
            entry_table: elf.entry_table().filter(is_loaded).unwrap_or_default(),
            persistent_code: PersistentCode::prepare(&elf, image),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn bind_import(&self, name: &CStr, address: usize) -> Result<(), Box<Fault>> {
        let failed = |error| Fault::other(format_args!("cannot bind {name:?}: {error}"));
        let mut state = self.state();
        let Some(&offset) = state.imports.get(name) else { return Ok(()) };
        if let (Some(file), None) = (&state.file, &state.path) {
            let (start, bytes) = rebind::binding(offset, address);
            file.overwrite(start, &bytes).map_err(failed)?;
        } else {
            drop(state);
            let module = modules::containing(self.loaded()?.addresses.start).expect("it is loaded");
            state = self.state();
            // SAFETY: the image stays loaded, and the runtime has found the import's definition.
            unsafe { imports::redirect(&module, name, address) }.map_err(failed)?;
        }
        state.imports.remove(name);
        Ok(())
    }

    pub fn load(&self) -> Result<(), Box<Fault>> {
        self.loaded().map(drop)
    }

    /// Racing threads all open the same path. The loader serialises them, and runs the initialisers once.
    fn loaded(&self) -> Result<&Loaded, Box<Fault>> {
        self.loaded.get_or_try_init(|| self.open().map(Box::new))
    }

    fn path(&self) -> Result<String, Box<Fault>> {
        let State { file, path, .. } = &mut *self.state();
        if let (Some(file), None) = (file, &path) {
            let no_proc = |error| Fault::other(format_args!("/proc is needed to load it: {error}"));
            *path = Some(file.path(self.serial).map_err(no_proc)?);
        }
        Ok(path.clone().expect("the file is closed only after it has been loaded"))
    }

    fn open(&self) -> Result<Loaded, Box<Fault>> {
        if self.openmp.is_some() {
            openmp::connect()?;
            modules::containing(self.owner).inspect(openmp::note_host_code);
        }
        faults::install_handlers();
        let path = self.path()?;
        // SAFETY: running the image's initialisers is what the program registered it for.
        let library = unsafe { Library::open(Some(&path), RTLD_LAZY | RTLD_LOCAL) }.map_err(Fault::other)?;
        let (library, base) = load_address(library);
        log::debug(&format!("loaded {path} at {base:#x}"));
        if ImageFile::are_too_many_open() {
            self.state().file = None;
        }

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
        // SAFETY: the image is loaded at `base`, and no kernel can be found before this is done.
        self.flush.get_or_init(|| unsafe {
            self.persistent_code.iter().for_each(|code| code.map_over(base));
            self.fortran_runtime.as_ref()?.connect(base)
        });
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
        let hidden = || self.hidden_functions.get(name).map(|offset| loaded.addresses.start + offset);
        let found = listed.filter(is_own).or_else(|| exported().filter(is_own)).or_else(hidden);
        found.ok_or_else(|| Fault::new(FaultKind::NOT_FOUND, "the image has no such symbol"))
    }

    /// The handle of the kernel that `find` has found at `address`.
    pub fn kernel(&self, name: &CStr, address: usize) -> usize {
        let kernel = || Kernel {
            address,
            flang: self.flang_kernels.get(name.to_bytes()).copied(),
            flush: self.flush.get().copied().flatten(),
            may_create_tasks: self.openmp.is_some_and(|imports| imports.has_tasks),
            label: OnceLock::new(),
        };
        self.state().kernels.entry(address).or_insert_with(|| Box::new(kernel())).handle()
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
