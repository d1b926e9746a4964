//! Looks for plugins on `LIBOMPTARGET_PLUGIN_PATH`, then beside the runtime.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::{fs, iter, slice};

use omptarget_plugin::elf::Machine;
use once_cell::race::OnceBox;
use tracing::debug;

use super::{OpenError, Plugin};
use crate::abi::Image;
use crate::observe::{check, report};
use crate::settings::settings;
use crate::support::loader;

const PREFIX: &str = "libomptarget.rtl.";
const SUFFIX: &str = ".so";

/// What the search found.
#[derive(Default)]
pub struct Discovery {
    pub folders: Vec<PathBuf>,
    /// The checker if it is on, then accelerators, and otherwise in the order found.
    pub plugins: Vec<Plugin>,
    pub skipped: Vec<(PathBuf, OpenError)>,
}

impl Discovery {
    /// The plugins whose devices a program gets. The checker takes the place of all the others.
    pub fn in_use(&self, is_unified: bool) -> &[Plugin] {
        match self.plugins.split_first().filter(|_| settings().check) {
            Some((checker, _)) if check::has_the_devices(is_unified) => slice::from_ref(checker),
            Some((_, others)) => others,
            None => &self.plugins,
        }
    }
}

fn own_path() -> &'static Path {
    static PATH: OnceBox<PathBuf> = OnceBox::new();
    PATH.get_or_init(|| {
        Box::new(
            loader::file_of(own_path as *const () as usize)
                .and_then(|path| path::absolute(path).ok())
                .unwrap_or_default(),
        )
    })
}

/// The loader may know the runtime by a relative path, which a change of directory would spoil.
pub fn remember_location() {
    own_path();
}

/// A link to the runtime finds the plugins of the installation that it points into.
fn own_folder() -> PathBuf {
    fs::canonicalize(own_path()).unwrap_or_else(|_| own_path().into()).with_file_name("omptarget")
}

/// It has a folder to itself, so that it is not even opened unless it is asked for.
pub fn virtual_gpu_folder() -> PathBuf {
    own_folder().join("virtual")
}

/// Ends the reasons for which no device runs an image.
pub fn virtual_gpu_hint(image: &Image) -> &'static str {
    let would_help = image.is_bitcode && image.machine == Machine::CUDA && !settings().virtual_gpu;
    if would_help && virtual_gpu_folder().is_dir() {
        "; `omptarget run --virtual-gpu` runs it with no GPU"
    } else {
        ""
    }
}

/// Lets the plugins for `machine` load their drivers. It looks only beside the runtime, because a program may
/// still set `LIBOMPTARGET_PLUGIN_PATH`. A plugin that cannot be opened is reported by `discover`.
pub fn load_driver_for(machine: Machine, before_stop: extern "C" fn()) {
    for (path, name) in plugin_files(&own_folder()) {
        if let Ok(plugin) = Plugin::open(&path, &name)
            && plugin.machine() == Some(machine)
            && let Some(load_driver) = plugin.native().and_then(|native| native.table.load_driver)
        {
            // SAFETY: it may be called at any time.
            unsafe { load_driver(before_stop) }
        }
    }
}

/// Opens the plugins, but starts none. Threads may race: the loader gives them the same libraries.
pub fn discover() -> &'static Discovery {
    static DISCOVERY: OnceBox<Discovery> = OnceBox::new();
    DISCOVERY.get_or_init(|| Box::new(search()))
}

fn search() -> Discovery {
    let folders = if settings().virtual_gpu {
        vec![virtual_gpu_folder()]
    } else {
        settings().plugin_path.iter().cloned().chain(iter::once(own_folder())).collect()
    };
    let mut found = Discovery { folders, ..Discovery::default() };

    let mut names = BTreeSet::new();
    for (path, name) in found.folders.iter().flat_map(|folder| plugin_files(folder)) {
        // A plugin earlier on the path takes the place of a later one of its name.
        // LLVM 16 has two of each, and prefers the one that sorts first here.
        let name = name.strip_suffix(".nextgen").unwrap_or(&name).to_owned();
        if names.contains(&name) {
            continue;
        }
        match Plugin::open(&path, &name) {
            Ok(plugin) => {
                debug!("plugin {name}: opened {}", path.display());
                names.insert(name);
                found.plugins.push(plugin);
            }
            Err(why) => {
                report::warn(&format!("skipping the plugin {}: {why}", path.display()));
                found.skipped.push((path, why));
            }
        }
    }
    found.plugins.sort_by_key(|plugin| !plugin.is_accelerator());
    if settings().check {
        match Plugin::open(&check::start(), "checker") {
            Ok(checker) => found.plugins.insert(0, checker),
            Err(why) => report::fatal(format_args!("cannot open the checker: {why}")),
        }
    }
    found
}

/// The plugins in a folder, with their names, in a fixed order.
fn plugin_files(folder: &Path) -> Vec<(PathBuf, String)> {
    let listing =
        fs::read_dir(folder).inspect_err(|error| debug!("no plugins in {}: {error}", folder.display()));
    let name_of =
        |path: &Path| Some(path.file_name()?.to_str()?.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.into());
    let paths = listing.into_iter().flatten().flatten().map(|file| file.path());
    let mut files: Vec<_> = paths.filter_map(|path| name_of(&path).map(|name| (path, name))).collect();
    files.sort();
    files
}
