//! Gives numbers to the devices that the registered images can run on.

use std::sync::atomic::{AtomicBool, Ordering};

use super::REGISTRY;
use super::gate::Pass;
use super::library::Library;
use crate::device::list;
use crate::plugin::{Plugin, discover};
use crate::settings::{Offload, settings};

/// Changed only under the registry's lock.
static HAS_UNLISTED: AtomicBool = AtomicBool::new(false);

pub(super) fn note_unlisted() {
    HAS_UNLISTED.store(true, Ordering::Release);
}

/// How many devices there are, which is also the host's number.
#[inline]
pub fn device_count() -> usize {
    if HAS_UNLISTED.load(Ordering::Acquire) && settings().offload != Offload::Disabled {
        list_devices();
    }
    list::count()
}

fn is_wanted(plugin: &Plugin, library: &Library) -> bool {
    library.sound_images().any(|image| plugin.may_take(image.machine))
}

#[cold]
fn list_devices() {
    let _pass = Pass::new();
    let plugins = discover().in_use(super::shares_memory());
    // Plugins start without the lock, and meanwhile another library may register.
    loop {
        let mut registry = REGISTRY.lock();
        plugins.iter().for_each(|plugin| plugin.require(registry.required()));
        let mut unlisted = registry.libraries.iter_mut().filter(|library| !library.is_listed);
        let unstarted = unlisted.find_map(|library| {
            let unstarted =
                plugins.iter().find(|plugin| is_wanted(plugin, library) && plugin.started().is_none());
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

fn devices_for(plugins: &'static [Plugin], library: &Library) -> Vec<(&'static Plugin, u32)> {
    let mut devices = Vec::new();
    for plugin in plugins {
        let Some(&Ok(count)) = plugin.started() else { continue };
        let images = || library.sound_images().filter(|image| plugin.may_take(image.machine));
        let can_run = |&index: &u32| images().any(|image| plugin.check_image(index, image.bytes).is_ok());
        devices.extend((0..count).filter(can_run).map(|index| (plugin, index)));
    }
    devices
}
