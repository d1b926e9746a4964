//! What the runtime finds on this machine, and what it makes of a module. `docs/command.md` lists the fields.

use std::fmt::Display;

use omptarget_plugin::abi::DeviceInfo;
use omptarget_plugin::elf::Machine;
use serde_json::{Value, json};

use crate::abi::{Image, Module, OffloadKind, Requirements};
use crate::device::Capabilities;
use crate::plugin::{Plugin, discover, virtual_gpu_folder, virtual_gpu_hint};
use crate::registry::fork_guard::ForkGuard;
use crate::settings::{Offload, settings};

pub fn devices() -> Value {
    let _no_fork = ForkGuard::new();
    let found = discover();
    let opened = found.plugins.iter().map(|plugin| {
        plugin.start();
        json!({
            "name": plugin.name,
            "path": plugin.path.to_string_lossy(),
            "target": plugin.machine().map(target),
            "devices": plugin.devices().map(|index| device(index, &plugin.describe(index))).collect::<Value>(),
            "error": why_no_devices(plugin),
        })
    });
    let skipped = found
        .skipped
        .iter()
        .map(|(path, why)| json!({ "path": path.to_string_lossy(), "error": why.to_string() }));
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "offload": match settings().offload {
            Offload::Default => "default",
            Offload::Mandatory => "mandatory",
            Offload::Disabled => "disabled",
        },
        "plugin_path": found.folders.iter().map(|folder| folder.to_string_lossy()).collect::<Value>(),
        "plugins": opened.collect::<Value>(),
        "skipped": skipped.collect::<Value>(),
        "virtual_gpu": match (settings().virtual_gpu, virtual_gpu_folder().is_dir()) {
            (_, false) => "not_installed",
            (true, true) => "on",
            (false, true) => "off",
        },
    })
}

fn device(index: u32, info: &DeviceInfo) -> Value {
    json!({
        "index": index,
        "name": info.name.to_string(),
        "uid": info.uid.to_string(),
        "memory_bytes": info.memory,
        "group_memory_bytes": info.group_memory,
        "unified_shared_memory": has(info, Capabilities::HOST_MEMORY_REACHABLE),
        "zero_copy": has(info, Capabilities::ZERO_COPY),
    })
}

fn has(info: &DeviceInfo, capability: Capabilities) -> bool {
    Capabilities::from_bits_retain(info.capabilities).contains(capability)
}

/// It starts the plugin.
fn why_no_devices(plugin: &Plugin) -> Option<String> {
    match plugin.start() {
        Ok(0) => Some("it finds none".into()),
        Ok(_) => None,
        Err(why) => Some(why.to_string()),
    }
}

/// As in a target triple.
fn target(machine: Machine) -> String {
    match machine {
        Machine::CUDA => "nvptx64".into(),
        Machine::AMDGPU => "amdgcn".into(),
        other => other.to_string(),
    }
}

pub fn module(module: Result<Module, impl Display>) -> Value {
    let module = match module {
        Ok(module) => module,
        Err(why) => return json!({ "error": why.to_string() }),
    };
    let _no_fork = ForkGuard::new();
    let image = |image: &Result<Image, _>| match image {
        Ok(image) => json!({ "target": target(image.machine), "error": why_not_run(image) }),
        Err(why) => json!({ "target": null, "error": format!("{why}") }),
    };
    let entries = module.items.iter().map(|item| {
        let kind = match item.kind {
            OffloadKind::Kernel => "kernel",
            OffloadKind::Constructor => "constructor",
            OffloadKind::Destructor => "destructor",
            OffloadKind::Variable => "variable",
            OffloadKind::Reference { .. } => "reference",
            OffloadKind::Indirect => "indirect",
        };
        json!({ "name": item.name.to_string_lossy(), "kind": kind, "size_bytes": item.host.size() })
    });
    json!({
        "images": module.images.iter().map(image).collect::<Value>(),
        "entries": entries.collect::<Value>(),
        "requires": module.requirements.iter_names().map(|(name, _)| name.to_lowercase()).collect::<Value>(),
        "devices": devices_for(&module),
    })
}

/// In the order of their numbers, each with the image that it would load.
fn devices_for(module: &Module) -> Value {
    let is_enabled = settings().offload != Offload::Disabled;
    let mut devices = Vec::new();
    for plugin in discover().plugins.iter().filter(|plugin| is_enabled && plugin.is_wanted_by(&module.images))
    {
        plugin.start();
        for (index, image) in plugin.devices_for(&module.images) {
            let info = plugin.describe_for(index, module.requirements);
            let meets_requires = !module.requirements.contains(Requirements::UNIFIED_SHARED_MEMORY)
                || has(&info, Capabilities::HOST_MEMORY_REACHABLE);
            devices.push(json!({
                "number": devices.len(),
                "name": info.name.to_string(),
                "uid": info.uid.to_string(),
                "plugin": plugin.name,
                "image": image,
                "meets_requires": meets_requires,
            }));
        }
    }
    devices.into()
}

/// `None` if some device can run it.
fn why_not_run(image: &Image) -> Option<String> {
    if settings().offload == Offload::Disabled {
        return Some("OMP_TARGET_OFFLOAD is DISABLED".into());
    }
    let mut reasons = Vec::new();
    for plugin in discover().plugins.iter().filter(|plugin| plugin.may_take(image.machine)) {
        reasons.extend(
            why_no_devices(plugin).map(|why| format!("the {} plugin has no devices: {why}", plugin.name)),
        );
        for index in plugin.devices() {
            let reason = plugin.check_image(index, image.bytes).err()?.to_string();
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
    }
    if reasons.is_empty() {
        reasons.push(format!("there is no plugin for {}", image.machine));
    }
    Some(reasons.join("; ") + virtual_gpu_hint(image))
}
