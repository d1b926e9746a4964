//! The checker as a device plugin. It offers the host plugin's devices, but runs them in another process.

mod host;
mod image;
mod ops;

use std::ffi::CStr;

use omptarget_plugin::abi::{self, DeviceInfo, IndirectCall, SymbolKind};
use omptarget_plugin::batch::Op;
use omptarget_plugin::elf::{Elf, Machine};
use omptarget_plugin::{BindImport, Fault, FaultKind, Plugin, export_plugin};
use omptarget_trap::{Span, required_alignment};
use omptarget_wire::Request;

use self::image::WorkerImage;
use crate::{analysis, worker};

struct Checked;

export_plugin!(Checked);

impl Plugin for Checked {
    type Image = WorkerImage;

    const MACHINE: Machine = Machine::HOST;
    const IS_ACCELERATOR: bool = false;

    fn start() -> Result<u32, Box<Fault>> {
        host::start().map(|host| host.count)
    }

    fn describe(device: u32) -> DeviceInfo {
        DeviceInfo { capabilities: 0, ..host::get().describe(device) }
    }

    /// The image's alignment must be known before its library maps any data, and this call comes early
    /// enough.
    fn check_image(device: u32, image: &[u8]) -> Result<(), Box<Fault>> {
        host::get().check_image(device, image)?;
        if device == 0 {
            let elf = Elf::parse(image).map_err(Fault::other)?;
            let code = elf.sections.iter().filter(|section| section.is_executable());
            let alignment = code.map(|section| required_alignment(elf.contents(section))).max().unwrap_or(1);
            analysis::with(|checker| checker.alignment = checker.alignment.max(alignment));
        }
        Ok(())
    }

    fn open_device(device: u32, number: i32) -> Result<(), Box<Fault>> {
        worker::call(Request::Open { device, number, host: host::get().count as i32 }).map(drop)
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

    const BIND_IMPORT: Option<BindImport<WorkerImage>> = Some(WorkerImage::bind_import);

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
        let fits = request.size as u64 <= host::get().memory;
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
