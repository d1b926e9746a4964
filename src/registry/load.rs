//! Brings a library onto a device when it is first needed there.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use omptarget_plugin::abi::SymbolKind;
use omptarget_plugin::batch::Convention;
use omptarget_plugin::batch::{Op, Route};
use omptarget_plugin::{Fault, FaultKind};
use tracing::debug;

use super::error::LoadError;
use super::fork_guard::ForkGuard;
use super::library::{Load, Loaded, Thread, table_kind};
use super::{CONSTRUCTED, REGISTRY, generation, link, shares_memory, stopping};
use crate::abi::{Compiler, OffloadEntry, OffloadKind, SourceString, kernel_name};
use crate::device::{OpenDevice, list};
use crate::mapping::Fixed;
use crate::observe::event::DeviceEvent;
use crate::observe::{self, Origin, startup};
use crate::plugin::StagedImage;
use crate::support::{FloatFlags, Span};

/// A kernel on one device. It is good until the generation changes.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub handle: usize,
    /// For a call that does not say.
    pub convention: Convention,
    pub name: Origin,
}

#[cold]
pub fn find_kernel(
    device: &'static OpenDevice,
    key: usize,
    directive: SourceString,
) -> Result<Kernel, LoadError> {
    let found =
        REGISTRY.lock().libraries.iter().find_map(|library| Some((library.id, *library.kernels.get(&key)?)));
    let (library, index) = found.ok_or(LoadError::UnknownKernel(key))?;
    let loaded = load(device, library)?;
    let (plugin, device) = (device.device.plugin, device.device.number);
    let name = kernel_name::readable(&loaded.items[index].name.to_string_lossy());
    debug!("device {device}: kernel {key:#x} is {name}");
    let handle =
        loaded.addresses[index].ok_or_else(|| LoadError::MissingKernel { name: name.to_string(), device })?;
    let region =
        directive.place().map_or_else(|| format!("the region {name}"), |at| format!("{at}: the region"));
    // SAFETY: `loaded` keeps the image.
    unsafe { plugin.label_kernel(handle, &format!("{region} failed on device {device}")) };
    Ok(Kernel { handle, convention: loaded.compiler.convention(), name: Origin::named(&name) })
}

/// Puts every library's variables in the device's table. A library that cannot be loaded is an
/// error only if the caller `uses` one of its variables.
#[cold]
pub fn load_variables(device: &'static OpenDevice, uses: &dyn Fn(Span) -> bool) -> Result<(), LoadError> {
    let generation = generation();
    let has_variables = |items: &[OffloadEntry]| items.iter().any(|item| table_kind(item).is_some());
    let libraries: Vec<_> = (REGISTRY.lock().libraries.iter())
        .filter(|library| has_variables(&library.items))
        .map(|library| (library.id, library.items.clone()))
        .collect();
    let mut is_complete = true;
    for (library, items) in libraries {
        if let Err(error @ LoadError::Failed { .. }) = load(device, library) {
            if items.iter().any(|item| table_kind(item).is_some() && uses(item.host)) {
                return Err(error);
            }
            is_complete = false;
        }
    }
    if is_complete {
        device.generation.fetch_max(generation, Ordering::AcqRel);
    }
    Ok(())
}

/// Loads the library, after those whose images it imports from.
fn load(open: &'static OpenDevice, id: u64) -> Result<Arc<Loaded>, LoadError> {
    let _no_fork = ForkGuard::new();
    let _flags = FloatFlags::save();
    for dependency in link::link(open.device, id)? {
        load_linked(open, dependency)?;
    }
    load_linked(open, id)
}

/// Takes the library through its [`Load`] states. Every racing thread does the loading, so none
/// waits for another that needs the dynamic loader's lock; only constructors are waited for.
fn load_linked(open: &'static OpenDevice, id: u64) -> Result<Arc<Loaded>, LoadError> {
    let (device, me) = (open.device, Thread::current());
    // Declared before any guard, because dropping it may unload the image.
    let mut mine: Option<Result<Arc<Loaded>, Box<Fault>>> = None;
    let mut staged = None;
    loop {
        let mut registry = CONSTRUCTED.wait_while(REGISTRY.lock(), |registry| {
            let load = registry.library_mut(id).and_then(|library| library.loads.get(&device.number));
            matches!(load, Some(Load::Constructing(_, thread)) if thread.process == me.process && *thread != me)
        });
        let library = registry.library_mut(id).ok_or(LoadError::Unregistered)?;
        let name = library.name.clone();
        let failed = |fault| LoadError::Failed { library: name.clone(), device: device.number, fault };
        let next = match (library.loads.get(&device.number), &mine) {
            (Some(Load::Ready(loaded)), _) => return Ok(loaded.clone()),
            (Some(Load::Failed(fault)), _) => return Err(failed(fault.clone())),
            (Some(Load::Constructing(loaded, thread)), _) if *thread == me => return Ok(loaded.clone()),
            (Some(Load::Constructing(..)), _) => {
                return Err(failed(Fault::other(
                    "the process forked while its device constructors were running",
                )));
            }
            (None, _) => {
                staged = Some(library.stage(device)?);
                continue;
            }
            (Some(Load::Staged(image, compiler)), None) => {
                let (image, compiler, items) =
                    (staged.insert(image.clone()), *compiler, library.items.clone());
                drop(registry);
                mine = Some(
                    startup::timed("load image", || resolve(open, image, compiler, items)).map(Arc::new),
                );
                continue;
            }
            (Some(Load::Staged(..)), Some(Err(fault))) => Load::Failed(fault.clone()),
            (Some(Load::Staged(..)), Some(Ok(loaded))) => {
                provide(loaded);
                library.loads.insert(device.number, Load::Constructing(loaded.clone(), me));
                let image = library.image_for(device).map(|image| image.bytes.as_ptr_range());
                let image =
                    image.map_or(Span::at(0), |at| Span { start: at.start as usize, end: at.end as usize });
                drop(registry);
                observe::tell_of_device(
                    device.number,
                    DeviceEvent::Loaded { library: id, file: &name, image },
                );
                return construct(id, loaded).map_err(failed)?.ok_or(LoadError::Unregistered);
            }
        };
        library.loads.insert(device.number, next);
    }
}

/// `None` if the library has been unregistered meanwhile.
fn construct(id: u64, loaded: &Arc<Loaded>) -> Result<Option<Arc<Loaded>>, Box<Fault>> {
    let constructed = point_references_to_host(loaded).and_then(|()| loaded.construct());
    let mut registry = REGISTRY.lock();
    let Some(library) = registry.library_mut(id) else {
        drop(registry);
        return constructed.and_then(|()| loaded.destruct()).map(|()| None);
    };
    let next = match &constructed {
        Ok(()) => Load::Ready(loaded.clone()),
        Err(fault) => {
            loaded.withdraw();
            Load::Failed(fault.clone())
        }
    };
    library.loads.insert(loaded.device.device.number, next);
    CONSTRUCTED.notify_all();
    constructed.map(|()| Some(loaded.clone()))
}

/// Loads the image, and finds each item in it.
fn resolve(
    device: &'static OpenDevice,
    image: &Arc<StagedImage>,
    compiler: Compiler,
    items: Arc<[OffloadEntry]>,
) -> Result<Loaded, Box<Fault>> {
    list::with_retry(|| image.load())?;
    stopping::note_load(device.device);
    let address_of = |item: &OffloadEntry| {
        let kind = if table_kind(item).is_some() { SymbolKind::Variable } else { SymbolKind::Kernel };
        match list::with_retry(|| image.find(kind, &item.name, item.occurrence)) {
            Ok(holder) if item.kind == OffloadKind::Indirect => read_pointer(device, holder).map(Some),
            Ok(address) => Ok(Some(address)),
            // The linker drops what no kernel uses. A missing kernel is reported if it is launched.
            Err(fault) if fault.kind == FaultKind::NOT_FOUND => {
                debug!("device {}: the image lacks {:?}", device.device.number, item.name);
                Ok(None)
            }
            Err(fault) => Err(fault),
        }
    };
    let addresses = items.iter().map(address_of).collect::<Result<_, _>>()?;
    Ok(Loaded { device, image: image.clone(), compiler, items, addresses, is_destructed: false.into() })
}

fn read_pointer(device: &OpenDevice, source: usize) -> Result<usize, Box<Fault>> {
    let mut pointer = 0usize;
    let copy = Op::Copy {
        route: Route::Download,
        destination: &raw mut pointer as usize,
        source,
        size: size_of::<usize>(),
    };
    // SAFETY: the image has a pointer at `source`.
    unsafe { device.device.submit(&[copy]) }.map(|()| pointer)
}

/// Puts the library's variables and functions in the device's table.
fn provide(loaded: &Loaded) {
    for (item, address) in loaded.found() {
        let Some(kind) = table_kind(item) else { continue };
        let origin = Origin::named(&item.name.to_string_lossy());
        if let Err(why) = loaded.device.table.add_fixed(item.host, address, kind, origin) {
            // The dynamic loader has given two libraries one host variable. The first keeps it.
            debug!("device {}: {:?} is left out of the table: {why}", loaded.device.device.number, item.name);
        } else if item.kind == OffloadKind::Variable {
            observe::check::declared(origin, item.host, address);
        }
        loaded.device.has_functions.fetch_or(kind == Fixed::Function, Ordering::Relaxed);
    }
}

/// Under unified shared memory, device code reaches `declare target` variables where they are on the host.
fn point_references_to_host(loaded: &Loaded) -> Result<(), Box<Fault>> {
    let store = |(item, address): (&OffloadEntry, usize)| match item.kind {
        OffloadKind::Reference { value, .. } if shares_memory() => Some(Op::Store { address, value }),
        _ => None,
    };
    let stores: Vec<_> = loaded.found().filter_map(store).collect();
    // SAFETY: each address is that of a pointer in the loaded image.
    if stores.is_empty() { Ok(()) } else { unsafe { loaded.device.device.submit(&stores) } }
}
