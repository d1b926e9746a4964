//! Says what became of each image and each plugin, for the errors that need it.

use super::REGISTRY;
use super::fork_guard::ForkGuard;
use crate::abi::Image;
use crate::plugin::{Discovery, Plugin, discover, virtual_gpu_hint};

/// One line for each, indented, each after a line break.
pub fn explain_images() -> String {
    let found = {
        let _no_fork = ForkGuard::new();
        discover()
    };
    let mut lines = Vec::new();
    let registry = REGISTRY.lock();
    if registry.libraries.iter().all(|library| library.images.is_empty()) {
        lines.push(
            "no device image is registered: compile and link with -fopenmp-targets or --offload-arch".into(),
        );
    }
    for library in &registry.libraries {
        for (index, image) in library.images.iter().enumerate() {
            lines.push(match image {
                Ok(image) => format!(
                    "image {index} of {}, for {}: {}",
                    library.name,
                    image.machine,
                    verdicts_on(image, found)
                ),
                Err(why) => format!("image {index} of {} is set aside: {why}", library.name),
            });
        }
    }
    lines.extend(
        found.plugins.iter().map(|plugin| format!("plugin {}: {}", plugin.path.display(), state(plugin))),
    );
    lines.extend(
        found.skipped.iter().map(|(path, why)| format!("plugin {} is skipped: {why}", path.display())),
    );
    let folders: Vec<_> = found.folders.iter().map(|folder| folder.display().to_string()).collect();
    lines.push(format!(
        "plugins are looked for in {} (add to that with LIBOMPTARGET_PLUGIN_PATH)",
        folders.join(", ")
    ));
    lines.iter().flat_map(|line| ["\n  ", line]).collect()
}

fn state(plugin: &Plugin) -> String {
    match plugin.started() {
        None => "not started, since no image is for its devices".into(),
        Some(Ok(1)) => "1 device".into(),
        Some(Ok(count)) => format!("{count} devices"),
        Some(Err(why)) => format!("no devices: {why}"),
    }
}

fn verdicts_on(image: &Image, found: &Discovery) -> String {
    let verdict = |plugin: &Plugin| {
        let checks = plugin.devices().map(|device| plugin.check_image(device, image.bytes));
        match checks.reduce(|first, next| first.or(next)) {
            None => format!("the {} plugin has no devices", plugin.name),
            Some(Ok(())) => format!("the {} plugin can run it", plugin.name),
            Some(Err(why)) => format!("the {} plugin refuses it: {why}", plugin.name),
        }
    };
    let verdicts: Vec<_> =
        found.plugins.iter().filter(|plugin| plugin.may_take(image.machine)).map(verdict).collect();
    let verdicts =
        if verdicts.is_empty() { "no plugin takes such images".into() } else { verdicts.join("; ") };
    verdicts + virtual_gpu_hint(image)
}
