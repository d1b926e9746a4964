//! The checker as a device plugin: the host plugin's devices, in another address space.

use std::ffi::CStr;
use std::sync::{Mutex, OnceLock, PoisonError};

use libloading::os::unix::Library;
use omptarget_plugin::abi::{
    DeviceInfo, ENTRY_POINT, GetPlugin, IndirectCall, PluginTable, Request as Allocation, SymbolKind,
};
use omptarget_plugin::batch::{Op, Route};
use omptarget_plugin::elf::{Elf, Machine};
use omptarget_plugin::{Fault, FaultKind, Plugin, StridedCopy, export_plugin, log};
use omptarget_trap::{Span, relied_on_alignment};
use omptarget_wire::{Kernel, Outcome, Request};

use crate::judge::{self, Reach};
use crate::worker;

struct Checked;

export_plugin!(Checked);

/// The program's own copy of the host plugin, which says what devices there are.
static HOST: OnceLock<&PluginTable> = OnceLock::new();
static DESCRIPTION: OnceLock<DeviceInfo> = OnceLock::new();

pub struct Image {
    device: u32,
    bytes: Vec<u8>,
    loaded: Mutex<Option<Loaded>>,
}

#[derive(Clone, Copy)]
struct Loaded {
    handle: usize,
    /// The pages of its variables, once they are device memory.
    variables: Option<Span>,
}

fn unexpected(outcome: Outcome) -> Box<Fault> {
    Fault::other(format_args!("the checker's worker has answered {outcome:?}"))
}

fn address(request: Request) -> Result<usize, Box<Fault>> {
    match worker::call(request)? {
        Outcome::Address(address) => Ok(address),
        other => Err(unexpected(other)),
    }
}

impl Image {
    /// Racing threads can wait here, since the loading is done in another process.
    fn with_loaded<R>(
        &self,
        act: impl FnOnce(&mut Loaded) -> Result<R, Box<Fault>>,
    ) -> Result<R, Box<Fault>> {
        worker::ensure_own()?;
        let slot = &mut *self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let load = || address(Request::Load { device: self.device, image: self.bytes.clone() });
        let loaded = slot.map_or_else(|| load().map(|handle| Loaded { handle, variables: None }), Ok)?;
        act(slot.insert(loaded))
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        if let (Ok(Some(loaded)), Ok(())) = (self.loaded.get_mut(), worker::ensure_own()) {
            let window = loaded
                .variables
                .and_then(|pages| judge::with(|checker| checker.retire(self.device, pages.start)));
            let _ = worker::call(Request::Unload(loaded.handle));
            window.into_iter().for_each(|window| judge::with(|checker| checker.arena.give_back(window)));
        }
    }
}

/// Makes the pages of an image's variables a block like any other.
fn share_variables(address: usize) -> Result<Span, Box<Fault>> {
    let pages = match worker::call(Request::Locate(address))? {
        Outcome::Pages(pages) if pages.is_empty() => return Ok(pages),
        Outcome::Pages(pages) => pages,
        other => return Err(unexpected(other)),
    };
    let offset = judge::with(|checker| checker.arena.adopt(pages).map(|block| block.window.offset));
    worker::call(Request::Share { pages, offset: offset.ok_or_else(out_of_memory)? }).map(|_| pages)
}

fn out_of_memory() -> Box<Fault> {
    Fault::new(FaultKind::OUT_OF_MEMORY, "the checker has no room for it")
}

impl Plugin for Checked {
    type Image = Image;

    const MACHINE: Machine = Machine::HOST;
    const IS_ACCELERATOR: bool = false;

    fn start() -> Result<u32, Box<Fault>> {
        let (mut count, mut info) = (0, DeviceInfo::default());
        // SAFETY: it is the host plugin of this installation, and is never closed.
        unsafe {
            let library = Box::leak(Box::new(Library::new(worker::host_plugin()).map_err(Fault::other)?));
            let get = library.get::<GetPlugin>(ENTRY_POINT.to_bytes_with_nul()).map_err(Fault::other)?;
            let host = *HOST.get_or_init(|| &*get(log::services().expect("the runtime has connected")));
            Fault::catch(|fault| host.start.is_some_and(|start| start(&mut count, fault)))?;
            host.describe.inspect(|describe| describe(0, &mut info));
        }
        DESCRIPTION.get_or_init(|| info);
        Ok(count)
    }

    fn describe(device: u32) -> DeviceInfo {
        let mut info = DeviceInfo::default();
        // SAFETY: there is room for the result.
        HOST.wait().describe.inspect(|describe| unsafe { describe(device, &mut info) });
        DeviceInfo { capabilities: 0, ..info }
    }

    /// This comes before the image's library maps anything, which is when its needs have to be known.
    fn check_image(device: u32, image: &[u8]) -> Result<(), Box<Fault>> {
        // SAFETY: there are that many bytes.
        Fault::catch(|fault| {
            HOST.wait()
                .check_image
                .is_some_and(|check| unsafe { check(device, image.as_ptr(), image.len(), fault) })
        })?;
        if device == 0 {
            let elf = Elf::parse(image).map_err(Fault::other)?;
            let code = elf.sections.iter().filter(|section| section.is_executable());
            let alignment = code.map(|section| relied_on_alignment(elf.contents(section))).max().unwrap_or(1);
            judge::with(|checker| checker.alignment = checker.alignment.max(alignment));
        }
        Ok(())
    }

    fn open_device(device: u32, number: i32) -> Result<(), Box<Fault>> {
        worker::call(Request::Open { device, number, host: Self::start()? as i32 }).map(drop)
    }

    fn stage_image(device: u32, image: &[u8]) -> Result<Image, Box<Fault>> {
        Ok(Image { device, bytes: image.into(), loaded: Mutex::new(None) })
    }

    fn load_image(image: &Image) -> Result<(), Box<Fault>> {
        image.with_loaded(|_| Ok(()))
    }

    fn find_symbol(
        image: &Image,
        kind: SymbolKind,
        name: &CStr,
        occurrence: u32,
    ) -> Result<usize, Box<Fault>> {
        image.with_loaded(|loaded| {
            let found = address(Request::Find { image: loaded.handle, kind, name: name.into(), occurrence })?;
            if kind == SymbolKind::Variable && loaded.variables.is_none() {
                loaded.variables = Some(share_variables(found)?);
            }
            Ok(found)
        })
    }

    fn construct_image(image: &Image, calls: &[IndirectCall]) -> Result<(), Box<Fault>> {
        let calls = calls.iter().map(|call| (call.host, call.device)).collect();
        image.with_loaded(|loaded| worker::call(Request::Construct { image: loaded.handle, calls }).map(drop))
    }

    fn finalize_image(image: &Image) -> Result<(), Box<Fault>> {
        let handle = image.with_loaded(|loaded| Ok(loaded.handle))?;
        worker::call(Request::Finalize(handle)).map(drop)
    }

    fn allocate(_: u32, request: Allocation) -> Result<usize, Box<Fault>> {
        worker::ensure_own()?;
        let fits = request.size as u64 <= DESCRIPTION.wait().memory;
        fits.then(|| judge::with(|checker| checker.allocate(request))).flatten().ok_or_else(out_of_memory)
    }

    unsafe fn free(device: u32, _: Allocation, address: usize) {
        if worker::ensure_own().is_ok() {
            judge::with(|checker| checker.free(device, address));
        }
    }

    fn pin(_: u32, host: usize, size: usize) -> Result<usize, Box<Fault>> {
        judge::with(|checker| checker.reachable.push(Span::sized(host, size)));
        Ok(host)
    }

    fn unpin(_: u32, host: usize) -> Result<(), Box<Fault>> {
        judge::with(|checker| {
            let pinned = checker.reachable.iter().rposition(|pinned| pinned.has(host) && pinned.start != 0);
            pinned.map(|index| checker.reachable.remove(index))
        });
        Ok(())
    }

    unsafe fn submit(device: u32, ops: &[Op]) -> Result<(), Box<Fault>> {
        worker::ensure_own()?;
        // SAFETY: the caller's promise.
        ops.iter().try_for_each(|op| unsafe { perform(device, op) })
    }
}

/// # Safety
/// What `op` points to on the host is valid.
unsafe fn perform(device: u32, op: &Op) -> Result<(), Box<Fault>> {
    let write = |reach, address, bytes: &dyn Fn() -> Vec<u8>| match reach {
        Reach::Done => Ok(()),
        Reach::Worker => worker::call(Request::Write { address, bytes: bytes() }).map(drop),
    };
    // SAFETY: the caller's promise.
    unsafe {
        match *op {
            Op::Copy { route, destination, source, size } => {
                copy(device, route, &StridedCopy::contiguous(destination, source, size))
            }
            Op::Strided { route, copy: section } => copy(device, route, &*section),
            Op::Store { address, value } => {
                write(judge::with(|checker| checker.store(address, value))?, address, &|| {
                    value.to_ne_bytes().into()
                })
            }
            Op::Fill { address, size, byte } => write(
                judge::with(|checker| checker.fill(Span::sized(address, size), byte))?,
                address,
                &|| vec![byte; size],
            ),
            Op::Run(launch) => {
                let launch = &*launch;
                let arguments = std::slice::from_raw_parts(launch.arguments, launch.argument_count).into();
                let (handle, convention, geometry) = (launch.kernel, launch.convention, launch.geometry);
                worker::call(Request::Run(Kernel { device, handle, arguments, convention, geometry }))
                    .map(drop)
            }
            Op::Fresh { .. } => Ok(()),
        }
    }
}

/// # Safety
/// The host's side of the section is valid.
unsafe fn copy(device: u32, route: Route, section: &StridedCopy) -> Result<(), Box<Fault>> {
    let size = section.run;
    // SAFETY: the caller's promise.
    unsafe {
        let reach = match route {
            _ if size == 0 => Reach::Done,
            Route::Upload => judge::with(|checker| checker.upload(device, section))?,
            Route::Download => judge::with(|checker| checker.download(section))?,
            Route::Peer(_) => Reach::Worker,
        };
        let mut outcome = Ok(());
        let one_run = |destination: usize, source: usize| match route {
            Route::Upload => {
                let bytes = std::slice::from_raw_parts(source as *const u8, size).into();
                worker::call(Request::Write { address: destination, bytes }).map(drop)
            }
            Route::Download => match worker::call(Request::Read(Span::sized(source, size)))? {
                Outcome::Bytes(bytes) => Ok(std::ptr::copy(bytes.as_ptr(), destination as *mut u8, size)),
                other => Err(unexpected(other)),
            },
            Route::Peer(peer) => {
                let mut buffer = vec![0u8; size];
                let staging = buffer.as_mut_ptr() as usize;
                copy(peer, Route::Download, &StridedCopy::contiguous(staging, source, size))?;
                copy(device, Route::Upload, &StridedCopy::contiguous(destination, staging, size))
            }
        };
        if reach == Reach::Worker {
            section.for_each_block(0, |destination, source| {
                if outcome.is_ok() {
                    outcome = one_run(destination, source);
                }
            });
        }
        outcome
    }
}
