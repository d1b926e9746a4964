//! The checker as a device plugin. It offers the CPU device or the virtual GPU, and runs it in another process.

mod image;
mod local;
mod ops;

use std::ffi::CStr;

use omptarget_plugin::abi::{self, DeviceInfo, IndirectCall, PluginTable, Services, SymbolKind};
use omptarget_plugin::batch::Op;
use omptarget_plugin::elf::{Elf, Machine};
use omptarget_plugin::{BindImport, Fault, FaultKind, Plugin, log, table_for};
use omptarget_trap::{Span, required_alignment};
use omptarget_wire::Request;

use self::image::WorkerImage;
use crate::analysis;
use crate::worker::{self, DeviceKind};

/// GPU code is compiled later, and may rely on the alignment of an AVX vector.
const GPU_ALIGNMENT: usize = 32;

struct Checked<const IS_GPU: bool>;

#[unsafe(no_mangle)]
extern "C" fn omptarget_plugin(services: &'static Services) -> &'static PluginTable {
    static TABLES: [PluginTable; 2] = [table_for::<Checked<false>>(), table_for::<Checked<true>>()];
    log::connect(services);
    &TABLES[usize::from(DeviceKind::chosen() == DeviceKind::VirtualGpu)]
}

impl<const IS_GPU: bool> Plugin for Checked<IS_GPU> {
    type Image = WorkerImage;

    const MACHINE: Machine = if IS_GPU { Machine::CUDA } else { Machine::HOST };
    const IS_ACCELERATOR: bool = IS_GPU;

    fn start() -> Result<u32, Box<Fault>> {
        local::start().map(|local| local.count)
    }

    fn describe(device: u32) -> DeviceInfo {
        DeviceInfo { capabilities: 0, ..local::get().describe(device) }
    }

    /// The image's alignment must be known before its library maps any data, and this call comes early
    /// enough.
    fn check_image(device: u32, image: &[u8]) -> Result<(), Box<Fault>> {
        local::get().check_image(device, image)?;
        if device == 0 {
            let alignment = if IS_GPU { GPU_ALIGNMENT } else { alignment_for(image)? };
            analysis::with(|checker| checker.alignment = checker.alignment.max(alignment));
        }
        Ok(())
    }

    fn open_device(device: u32, number: i32) -> Result<(), Box<Fault>> {
        worker::call(Request::Open { device, number, host: local::get().count as i32 }).map(drop)
    }

    fn stage_image(device: u32, image: &[u8]) -> Result<WorkerImage, Box<Fault>> {
        Ok(WorkerImage::new(device, image))
    }

    fn load_image(image: &WorkerImage) -> Result<(), Box<Fault>> {
        image.handle().map(drop)
    }

    fn find_symbol(
        image: &WorkerImage,
        kind: SymbolKind,
        name: &CStr,
        occurrence: u32,
    ) -> Result<usize, Box<Fault>> {
        image.find(kind, name, occurrence)
    }

    const BIND_IMPORT: Option<BindImport<WorkerImage>> =
        if IS_GPU { None } else { Some(WorkerImage::bind_import) };

    unsafe fn label_kernel(kernel: usize, label: &str) {
        // If the worker has gone, the launch that follows says so.
        let _ = worker::call(Request::Label { kernel, label: label.into() });
    }

    fn construct_image(image: &WorkerImage, calls: &[IndirectCall]) -> Result<(), Box<Fault>> {
        let calls = calls.iter().map(|call| (call.host, call.device)).collect();
        worker::call(Request::Construct { image: image.handle()?, calls }).map(drop)
    }

    fn finalize_image(image: &WorkerImage) -> Result<(), Box<Fault>> {
        worker::call(Request::Finalize(image.handle()?)).map(drop)
    }

    fn allocate(device: u32, request: abi::Request) -> Result<usize, Box<Fault>> {
        let fits = request.size as u64 <= local::get().memory;
        let address = fits.then(|| analysis::with(|checker| checker.allocate(device, request))).flatten();
        address.ok_or_else(|| Fault::new(FaultKind::OUT_OF_MEMORY, "the checker has no room for it"))
    }

    unsafe fn free(_: u32, _: abi::Request, address: usize) {
        analysis::with(|checker| checker.free(address));
    }

    fn pin(_: u32, host: usize, size: usize) -> Result<usize, Box<Fault>> {
        analysis::with(|checker| checker.pinned.push(Span::sized(host, size)));
        Ok(host)
    }

    fn unpin(_: u32, host: usize) -> Result<(), Box<Fault>> {
        analysis::with(|checker| {
            if let Some(index) = checker.pinned.iter().rposition(|pinned| pinned.contains(host)) {
                checker.pinned.remove(index);
            }
        });
        Ok(())
    }

    unsafe fn submit(device: u32, ops: &[Op]) -> Result<(), Box<Fault>> {
        // SAFETY: the caller's promise.
        ops.iter().try_for_each(|op| unsafe { ops::perform(device, op) })
    }
}

fn alignment_for(image: &[u8]) -> Result<usize, Box<Fault>> {
    let elf = Elf::parse(image).map_err(Fault::other)?;
    let code = elf.sections.iter().filter(|section| section.is_executable());
    Ok(code.map(|section| required_alignment(elf.contents(section))).max().unwrap_or(1))
}
