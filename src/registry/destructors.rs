//! Runs libraries' device destructors.

use std::collections::BTreeMap;

use super::REGISTRY;
use super::fork_guard::ForkGuard;
use super::library::{Library, Load};
use crate::device::{Device, list};
use crate::observe::report;

/// Runs every library's destructors on the chosen devices, ahead of its unregistration.
pub(super) fn destruct_on(is_chosen: impl Fn(&Device) -> bool) {
    let _no_fork = ForkGuard::new();
    let loads_of = |library: &Library| (library.name.clone(), library.loads.clone());
    let libraries: Vec<_> = REGISTRY.lock().libraries.iter().map(loads_of).collect();
    for (name, mut loads) in libraries.into_iter().rev() {
        loads.retain(|&number, _| list::get(number.into()).is_some_and(&is_chosen));
        destruct(&name, &loads);
    }
}

pub(super) fn destruct(name: &str, loads: &BTreeMap<u8, Load>) {
    for (device, load) in loads.iter().rev() {
        if let Load::Ready(loaded) = load
            && let Err(fault) = loaded.destruct()
        {
            report::fatal(format_args!("a destructor of {name} failed on device {device}: {fault}"));
        }
    }
}
