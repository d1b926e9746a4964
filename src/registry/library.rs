//! One registered executable or shared library.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_plugin::abi::IndirectCall;
use omptarget_plugin::batch::{Convention, Geometry, Launch, Op};
use omptarget_plugin::{Fault, FaultKind};

use super::error::LoadError;
use crate::abi::{Compiler, Image, OffloadEntry, OffloadKind, Requirements};
use crate::device::{Device, OpenDevice, list};
use crate::mapping::Fixed;
use crate::plugin::StagedImage;
use crate::support::sync::assert_no_lock_held;

/// How long a library can be expected to stay in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lifetime {
    /// Until it unregisters, unless that is for `exit`.
    Closable,
    /// The program was linked with it.
    Permanent,
    /// It has unregistered for `exit`. Other threads and later handlers may still offload from it.
    Retired,
}

pub(super) struct Library {
    /// Unlike the descriptor's address, never used again.
    pub id: u64,
    pub descriptor: usize,
    /// Its file, for messages.
    pub name: Arc<str>,
    /// Where the loader put it. `None` for a descriptor made at run time.
    pub module: Option<usize>,
    /// They point into the program, so they are read only under the registry's lock, while it is registered.
    pub images: Vec<Result<Image<'static>, String>>,
    pub items: Arc<[OffloadEntry]>,
    /// Indices into `items`, by the kernel's key.
    pub kernels: BTreeMap<usize, usize>,
    pub requirements: Requirements,
    pub lifetime: Lifetime,
    /// Whether the devices that can run it have their numbers.
    pub is_listed: bool,
    /// By device number.
    pub loads: BTreeMap<u8, Load>,
}

impl Library {
    pub fn sound_images(&self) -> impl Iterator<Item = &Image<'static>> {
        self.images.iter().flatten()
    }

    /// The first image that a device can run.
    pub fn image_for(&self, device: &Device) -> Option<&Image<'static>> {
        self.sound_images().find(|image| device.plugin.runs(device.index, image))
    }

    /// The device's copy of its image, which is made at the first call.
    pub fn stage(&mut self, device: &Device) -> Result<Arc<StagedImage>, LoadError> {
        let (library, number) = (self.name.clone(), device.number);
        if !self.loads.contains_key(&number) {
            let Some(image) = self.image_for(device) else {
                return Err(LoadError::NoImage { library, device: number });
            };
            tracing::debug!("device {number}: loading {library}");
            let copy = device.plugin.stage_image(device.index, image.bytes, &self.items);
            let load = copy.map_or_else(Load::Failed, |copy| Load::Staged(Arc::new(copy), image.compiler));
            self.loads.insert(number, load);
        }
        match &self.loads[&number] {
            Load::Staged(image, _) => Ok(image.clone()),
            Load::Constructing(loaded, _) | Load::Ready(loaded) => Ok(loaded.image.clone()),
            Load::Failed(fault) => Err(LoadError::Failed { library, device: number, fault: fault.clone() }),
        }
    }
}

/// A library's way onto one device.
#[derive(Clone)]
pub(super) enum Load {
    /// Any thread may load it: the plugin lets them race.
    Staged(Arc<StagedImage>, Compiler),
    /// Its variables are in the table, and this thread is running its pending constructors.
    Constructing(Arc<Loaded>, Thread),
    Ready(Arc<Loaded>),
    Failed(Box<Fault>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Thread {
    pub process: u32,
    handle: libc::pthread_t,
}

impl Thread {
    pub fn current() -> Self {
        // SAFETY: pthread_self has no preconditions.
        Self { process: std::process::id(), handle: unsafe { libc::pthread_self() } }
    }
}

/// A library's translation table for one device.
pub(super) struct Loaded {
    pub device: &'static OpenDevice,
    pub image: Arc<StagedImage>,
    pub compiler: Compiler,
    pub items: Arc<[OffloadEntry]>,
    /// For each item, its kernel handle or device address. `None` if the image lacks it.
    pub addresses: Vec<Option<usize>>,
    pub is_destructed: AtomicBool,
}

/// How an item appears in the mapping table, if it does.
pub(super) fn table_kind(item: &OffloadEntry) -> Option<Fixed> {
    match item.kind {
        OffloadKind::Variable | OffloadKind::Reference { .. } => Some(Fixed::Variable),
        OffloadKind::Indirect => Some(Fixed::Function),
        OffloadKind::Kernel | OffloadKind::Constructor | OffloadKind::Destructor => None,
    }
    .filter(|_| !item.host.is_empty())
}

impl Loaded {
    /// The items that the image has.
    pub fn found(&self) -> impl DoubleEndedIterator<Item = (&OffloadEntry, usize)> {
        self.items.iter().zip(&self.addresses).filter_map(|(item, address)| Some((item, (*address)?)))
    }

    /// Compilers up to clang 17 list constructors as entries. Later images have their own.
    pub fn construct(&self) -> Result<(), Box<Fault>> {
        let calls = self.indirect_calls();
        list::with_retry(|| self.image.construct(&calls))?;
        self.found()
            .filter(|(item, _)| item.kind == OffloadKind::Constructor)
            .try_for_each(|(_, kernel)| self.run(kernel))
    }

    /// Does nothing the second time, or on a device that the process has lost.
    pub fn destruct(&self) -> Result<(), Box<Fault>> {
        if self.is_destructed.swap(true, Ordering::AcqRel) {
            return Ok(());
        }
        let mut destructors = self.found().rev().filter(|(item, _)| item.kind == OffloadKind::Destructor);
        match destructors.try_for_each(|(_, kernel)| self.run(kernel)).and_then(|()| self.image.finalize()) {
            Err(fault) if fault.kind == FaultKind::UNAVAILABLE => Ok(()),
            outcome => outcome,
        }
    }

    fn indirect_calls(&self) -> Vec<IndirectCall> {
        let slots = |(item, device): (&OffloadEntry, usize)| {
            let host = item.host.start;
            let offsets = (0..item.host.size()).step_by(size_of::<usize>());
            offsets.map(move |offset| IndirectCall { host: host + offset, device: device + offset })
        };
        let indirect = self.found().filter(|(item, _)| item.kind == OffloadKind::Indirect);
        let mut calls: Vec<_> = indirect.flat_map(slots).collect();
        calls.sort_unstable();
        calls
    }

    fn run(&self, kernel: usize) -> Result<(), Box<Fault>> {
        assert_no_lock_held();
        let geometry = Geometry { teams: [1, 0, 0], threads: [1, 0, 0], ..Geometry::default() };
        let launch = Launch {
            kernel,
            arguments: [].as_ptr(),
            argument_count: 0,
            convention: Convention::Plain,
            geometry,
        };
        // SAFETY: the image is loaded, and its constructors and destructors take no arguments.
        unsafe { self.device.device.submit(&[Op::Run(&launch)]) }
    }

    /// Takes the library's variables and functions out of the device's table.
    pub fn withdraw(&self) {
        for (item, address) in self.found() {
            if let Some(kind) = table_kind(item) {
                // It is not there if an earlier library's variable took its place.
                let _ = self.device.table.remove_fixed(item.host.start, kind, |mapped| mapped == address);
            }
        }
    }
}
