//! Gives numbers to the devices that the registered images can run on.

use std::sync::atomic::{AtomicBool, Ordering};

use super::REGISTRY;
use super::fork_guard::ForkGuard;
use super::library::Library;
use crate::device::list;
use crate::observe::startup;
use crate::plugin::{Plugin, discover};
use crate::settings::{Offload, settings};
use crate::support::FloatFlags;

/// Changed only under the registry's lock.
static HAS_UNLISTED: AtomicBool = AtomicBool::new(false);

pub(super) fn note_unlisted() {
    HAS_UNLISTED.store(true, Ordering::Release);
}

/// How many devices there are, which is also the host's number.
#[inline]
pub fn device_count() -> usize {
    if HAS_UNLISTED.load(Ordering::Acquire) && settings().offload != Offload::Disabled {
        startup::timed("start drivers", list_devices);
    }
    list::count()
}

#[cold]
fn list_devices() {
    let _no_fork = ForkGuard::new();
    let _flags = FloatFlags::save();
    let plugins = discover().in_use(super::shares_memory());
    // Plugins start without the lock, and meanwhile another library may register.
    loop {
        let mut registry = REGISTRY.lock();
        plugins.iter().for_each(|plugin| plugin.require(registry.required()));
        let mut unlisted = registry.libraries.iter_mut().filter(|library| !library.is_listed);
        let unstarted = unlisted.find_map(|library| {
            let unstarted = plugins
                .iter()
                .find(|plugin| plugin.is_wanted_by(&library.images) && plugin.started().is_none());
            if unstarted.is_none() {
                list::append(&devices_for(plugins, library));
                library.is_listed = true;
            }
            unstarted
        });
        let Some(plugin) = unstarted else { return HAS_UNLISTED.store(false, Ordering::Release) };
        drop(registry);
        plugin.start();
    }
}

/// Gives numbers to the remaining devices too.
pub fn list_all_devices() {
    if settings().offload == Offload::Disabled {
        return;
    }
    device_count();
    let _no_fork = ForkGuard::new();
    let _flags = FloatFlags::save();
    for plugin in discover().in_use(super::shares_memory()) {
        plugin.require(REGISTRY.lock().required());
        plugin.start();
        let _one_at_a_time = REGISTRY.lock();
        list::append(&plugin.devices().map(|index| (plugin, index)).collect::<Vec<_>>());
    }
}

fn devices_for(plugins: &'static [Plugin], library: &Library) -> Vec<(&'static Plugin, u32)> {
    let of =
        |plugin: &'static Plugin| plugin.devices_for(&library.images).map(move |(index, _)| (plugin, index));
    plugins.iter().flat_map(of).collect()
}
