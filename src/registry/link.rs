//! Links the images of different libraries, as the dynamic loader has linked their host code.
//!
//! ```c
//! #pragma omp declare target
//! extern int level;   // defined in a shared library, and so in another image
//! #pragma omp end declare target
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString};
use std::sync::Arc;

use omptarget_plugin::FaultKind;
use omptarget_plugin::abi::SymbolKind;
use omptarget_plugin::elf::Elf;
use tracing::debug;

use super::error::LoadError;
use super::library::{Library, Load};
use super::{REGISTRY, Registry};
use crate::device::{Device, list};
use crate::plugin::StagedImage;
use crate::support::loader;

struct Undefined {
    name: CString,
    is_weak: bool,
}

/// A symbol that another library's image defines.
struct Import {
    name: CString,
    provider: u64,
}

/// Binds the imports of library `id` and of all that it depends on. Returns those others, each after its own
/// dependencies unless they form a cycle.
pub(super) fn link(device: &'static Device, id: u64) -> Result<Vec<u64>, LoadError> {
    let mut order = Vec::new();
    if device.plugin.links_images() {
        visit(device, id, &mut BTreeSet::new(), &mut order);
    }
    if order.len() < 2 {
        return Ok(Vec::new());
    }
    let (mut loaded, mut cyclic) = (BTreeMap::<u64, Linked>::new(), Vec::new());
    for (id, imports) in &order {
        let importer = Linked::stage(device, *id)?;
        for import in imports {
            match loaded.get(&import.provider) {
                Some(provider) => importer.bind(&import.name, provider)?,
                None => cyclic.push((id, import)),
            }
        }
        list::with_retry(|| importer.image.load()).map_err(|fault| importer.failed(fault))?;
        loaded.insert(*id, importer);
    }
    for (id, import) in cyclic {
        loaded[id].bind(&import.name, &loaded[&import.provider])?;
    }
    Ok(order.into_iter().map(|(other, _)| other).filter(|&other| other != id).collect())
}

fn visit(device: &Device, id: u64, seen: &mut BTreeSet<u64>, order: &mut Vec<(u64, Vec<Import>)>) {
    if seen.insert(id) {
        let imports = unbound_imports(device, id);
        imports.iter().for_each(|import| visit(device, import.provider, seen, order));
        order.push((id, imports));
    }
}

fn unbound_imports(device: &Device, id: u64) -> Vec<Import> {
    let Some((module, names)) = REGISTRY.lock().undefined_symbols(device, id) else { return Vec::new() };
    let module = module.filter(|_| !loader::is_in_loader());
    let import = |Undefined { name, is_weak }| {
        let on_host = loader::resolve(module, &name).map(|address| (address, loader::module_of(address)));
        let is_chosen = |library: &Library| match on_host {
            // The executable may hold the host's copy of a library's variable.
            Some((address, module)) => library.module == module || library.declares(&name, address),
            // `device_type(nohost)` leaves the host without the symbol.
            None => !is_weak,
        };
        let registry = REGISTRY.lock();
        let mut others = registry.libraries.iter().rev().filter(|library| library.id != id);
        let provider = others.find(|library| is_chosen(library) && library.defines(device, &name))?.id;
        Some(Import { name, provider })
    };
    names.into_iter().filter_map(import).collect()
}

/// No image defines these. Looking one up would hold the library open while another thread closes it.
fn is_of_toolchain(name: &CStr) -> bool {
    ["__", "_ITM_", "omp_"].iter().any(|start| name.to_bytes().starts_with(start.as_bytes()))
}

impl Registry {
    /// They follow the library's module. `None` if there is nothing left to link.
    fn undefined_symbols(&self, device: &Device, id: u64) -> Option<(Option<usize>, Vec<Undefined>)> {
        let library = self.libraries.iter().find(|library| library.id == id && self.libraries.len() > 1)?;
        if !matches!(library.loads.get(&device.number), None | Some(Load::Staged(..))) {
            return None;
        }
        let elf = Elf::parse(library.image_for(device)?.bytes).ok()?;
        let imports =
            elf.imports().filter(|import| !import.is_thread_local() && !is_of_toolchain(import.name));
        Some((
            library.module,
            imports.map(|import| Undefined { name: import.name.into(), is_weak: import.is_weak() }).collect(),
        ))
    }
}

impl Library {
    fn declares(&self, name: &CStr, address: usize) -> bool {
        self.items.iter().any(|item| item.host.start == address && *item.name == *name)
    }

    /// Up to clang 13, a variable has an entry and no symbol.
    fn defines(&self, device: &Device, name: &CStr) -> bool {
        let has_symbol = |elf: Elf| {
            elf.dynamic_symbols().any(|found| found.name == name && found.is_defined())
                || elf.symbols().any(|found| found.name == name && found.is_local_function())
        };
        self.image_for(device).is_some_and(|image| {
            Elf::parse(image.bytes).is_ok_and(has_symbol) || self.items.iter().any(|item| *item.name == *name)
        })
    }
}

/// A library's image on one device.
struct Linked {
    image: Arc<StagedImage>,
    library: Arc<str>,
    device: u8,
}

impl Linked {
    fn stage(device: &'static Device, id: u64) -> Result<Self, LoadError> {
        let mut registry = REGISTRY.lock();
        let library = registry.library_mut(id).ok_or(LoadError::Unregistered)?;
        Ok(Self { image: library.stage(device)?, library: library.name.clone(), device: device.number })
    }

    fn failed(&self, fault: Box<omptarget_plugin::Fault>) -> LoadError {
        LoadError::Failed { library: self.library.clone(), device: self.device, fault }
    }

    fn bind(&self, name: &CStr, provider: &Self) -> Result<(), LoadError> {
        debug!("device {}: {} takes {name:?} from {}", self.device, self.library, provider.library);
        match provider.image.find(SymbolKind::Variable, name, 0) {
            Ok(address) => self.image.bind_import(name, address).map_err(|fault| self.failed(fault)),
            // The provider has an entry for it, but only declares it too.
            Err(fault) if fault.kind == FaultKind::NOT_FOUND => Ok(()),
            Err(fault) => Err(provider.failed(fault)),
        }
    }
}
