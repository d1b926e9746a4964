//! Libraries coming and going.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use tracing::debug;

use super::destructors::destruct;
use super::fork_guard::ForkGuard;
use super::library::{Library, Lifetime, Load};
use super::{CONSTRUCTED, REGISTRY, listing, stopping};
use crate::abi::{BinaryDescriptor, OffloadKind, Requirements};
use crate::observe::event::DeviceEvent;
use crate::observe::{self, report};
use crate::support::loader;

/// Reads and checks. No plugin or device is started until it is used.
///
/// # Safety
/// What the descriptor points to is valid, and its images stay until it is unregistered.
pub unsafe fn register(descriptor: &BinaryDescriptor) {
    let address = std::ptr::from_ref(descriptor) as usize;
    let name: Arc<str> = loader::file_of(address)
        .map_or_else(|| format!("the library made at {address:#x}"), |file| file.display().to_string())
        .into();
    // SAFETY: the caller's promise. `Library::images` says how the borrow is kept to it.
    let (images, items, requirements) = match unsafe { descriptor.read() } {
        Ok(module) => {
            let images = module.images.into_iter().map(|image| image.map_err(|why| why.to_string()));
            (images.collect(), module.items, module.requirements)
        }
        Err(why) => (vec![Err(why.to_string())], Vec::new(), Requirements::empty()),
    };
    let kernels = items.iter().enumerate().filter(|(_, item)| item.kind == OffloadKind::Kernel);
    let mut library = Library {
        id: 0,
        descriptor: address,
        name,
        module: loader::module_of(address),
        images,
        kernels: kernels.map(|(index, item)| (item.host.start, index)).collect(),
        items: items.into(),
        requirements,
        lifetime: if loader::is_starting() { Lifetime::Permanent } else { Lifetime::Closable },
        is_listed: false,
        loads: BTreeMap::new(),
    };
    log(&library);
    library.sound_images().for_each(|image| stopping::load_driver_for(image.machine));
    observe::check::registered(library.sound_images());

    let earlier = REGISTRY
        .lock()
        .libraries
        .iter()
        .find(|earlier| earlier.descriptor == address)
        .map(|earlier| earlier.lifetime);
    match earlier {
        Some(Lifetime::Retired) => remove(address),
        Some(_) => return report::warn(&format!("{} is registered twice", library.name)),
        None => {}
    }
    let mut registry = REGISTRY.lock();
    library.requirements |= mem::take(&mut registry.announced);
    let disagreement = registry.libraries.iter().find_map(|earlier| disagreement(earlier, &library));
    registry.libraries.push(library);
    listing::note_unlisted();
    let id = registry.publish();
    registry.libraries.last_mut().expect("just added").id = id;
    drop(registry);
    disagreement.inspect(|text| report::warning("requires", text));
}

/// OpenMP wants `requires unified_shared_memory` in all files that have device code, or in none.
fn disagreement(one: &Library, other: &Library) -> Option<String> {
    let is_unified = |library: &Library| library.requirements.contains(Requirements::UNIFIED_SHARED_MEMORY);
    let (with, without) = if is_unified(one) { (one, other) } else { (other, one) };
    (is_unified(with) && !is_unified(without) && !without.kernels.is_empty()).then(|| {
        format!(
            "{} requires unified_shared_memory and {} does not, so the data of both stays on the host\n  \
             put `#pragma omp requires unified_shared_memory` in both, or in neither",
            with.name, without.name
        )
    })
}

fn log(library: &Library) {
    debug!(
        "registering {}: {} kernels among {} entries",
        library.name,
        library.kernels.len(),
        library.items.len()
    );
    for (index, image) in library.images.iter().enumerate() {
        match image {
            Ok(image) => debug!("image {index}: {} bytes for {}", image.bytes.len(), image.machine),
            Err(why) if library.sound_images().next().is_some() => debug!("image {index}: set aside: {why}"),
            Err(why) => report::warn(&format!("image {index} of {} is set aside: {why}", library.name)),
        }
    }
}

/// `requires`, as clang 9 to 18 announce it.
pub fn require(requirements: Requirements) {
    if !requirements.is_empty() {
        let mut registry = REGISTRY.lock();
        registry.announced |= requirements;
        registry.publish();
    }
}

/// Runs the library's device destructors and gives back all that it has. At `exit` it stays usable.
pub fn unregister(descriptor: usize) {
    let found =
        REGISTRY.lock().libraries.iter().find(|library| library.descriptor == descriptor).map(|library| {
            (
                library.id,
                library.lifetime,
                library.sound_images().map(|image| image.bytes.as_ptr() as usize).collect::<Vec<_>>(),
            )
        });
    let Some((id, lifetime, images)) = found else { return debug!("{descriptor:#x} is not registered") };
    let is_for_exit = lifetime != Lifetime::Closable || loader::is_exiting();
    // An image on the heap may be freed next, at `exit` as at any time.
    let lasts = |image| match lifetime {
        Lifetime::Closable if !loader::is_in_loader() => loader::keep_loaded(image),
        _ => loader::module_of(image).is_some(),
    };
    if is_for_exit && images.into_iter().all(lasts) { retire(id) } else { remove(descriptor) }
}

fn retire(id: u64) {
    let _no_fork = ForkGuard::new();
    let mut registry = REGISTRY.lock();
    let Some(library) = registry.library_mut(id).filter(|library| library.lifetime != Lifetime::Retired)
    else {
        return;
    };
    library.lifetime = Lifetime::Retired;
    let (name, loads) = (library.name.clone(), library.loads.clone());
    let is_last = registry.libraries.iter().all(|library| library.lifetime == Lifetime::Retired);
    drop(registry);
    debug!("unregistering {name} for exit");
    destruct(&name, &loads);
    if is_last {
        observe::ompt::finalize();
    }
}

fn remove(descriptor: usize) {
    let _no_fork = ForkGuard::new();
    let mut registry = REGISTRY.lock();
    let Some(index) = registry.libraries.iter().position(|library| library.descriptor == descriptor) else {
        return;
    };
    let library = registry.libraries.remove(index);
    for load in library.loads.values() {
        if let Load::Constructing(loaded, _) | Load::Ready(loaded) = load {
            loaded.withdraw();
        }
    }
    registry.publish();
    drop(registry);
    CONSTRUCTED.notify_all();
    debug!("unregistering {}", library.name);
    if library.lifetime != Lifetime::Retired {
        destruct(&library.name, &library.loads);
    }
    for &device in library.loads.keys() {
        observe::tell_of_device(device, DeviceEvent::Unloaded { library: library.id });
    }
    // Dropping it unloads the images, or leaves that to a thread that is still loading one.
}

/// Whether the code at `caller` gives the offsets of strided sections in bytes.
pub fn offsets_in_bytes(caller: usize) -> bool {
    let form =
        |library: &Library| Some((library.module, library.sound_images().next()?.compiler.offsets_in_bytes));
    let forms: Vec<_> = REGISTRY.lock().libraries.iter().filter_map(form).collect();
    match forms.iter().filter(|(_, in_bytes)| *in_bytes).count() {
        0 => false,
        count => count == forms.len() || forms.contains(&(loader::module_of(caller), true)),
    }
}
